// Package oracle holds the scheduler against Pacemaker's. It takes a folder of
// CIBs, changes one thing in each at random, has both plan for the result, and
// compares the actions, their order and the parameters that agents are given.
//
// It can also make small clusters of its own, each of a theme such as limited capacity.
//
// Only CIBs on which the two agree are varied. If NAME.exp lies beside NAME.xml,
// it is a transition graph that both must give as well.
package oracle
