// Package bench times Systole beside Debian's Pacemaker, on the same namespace
// nodes and through the same tool names, and watches an idle and a busy cluster
// for growth. Its files have the build tag "long": see make bench and make soak.
package bench
