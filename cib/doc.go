// Package cib owns the cluster's vocabulary: the configuration as a lossless
// XML tree ([Element]) and as typed values ([Config]), the cluster's state
// ([Status]), and the actions and results that change it ([Action], [Update]).
//
// The XML is Pacemaker's CIB, because existing tools and agents patch it and
// grep it. It stays at the edges: the scheduler and the wire use typed values.
package cib
