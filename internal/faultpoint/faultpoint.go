// Package faultpoint names the steps of an epoch's life between which a crash matters. In a binary
// built with the tag "faults", tests make the process die at one; in any other, Reach does nothing.
package faultpoint

// Point is a place between two steps.
type Point string

// The points, in the order in which a coordinated epoch passes them.
const (
	AfterRequest      Point = "after-request"       // the journal has the stage; the target has nothing
	AfterWrite        Point = "after-write"         // the connector has taken a batch
	AfterStaging      Point = "after-staging"       // the target has the stage; the journal does not know
	AfterHandOut      Point = "after-hand-out"      // the journal knows; the client has no metadata
	AfterPrepare      Point = "after-prepare"       // the journal has the commit; the target does not
	AfterTargetCommit Point = "after-target-commit" // the target has the commit; the journal does not know
	AfterFinish       Point = "after-finish"        // the journal knows; nothing is cleaned up
	BeforeAbort       Point = "before-abort"        // the journal has rolled stages back; the target holds them
	AfterAbort        Point = "after-abort"         // the target is clean; the journal does not know
	BeforeReply       Point = "before-reply"        // all is done; the client does not know
)

// All lists the points.
var All = []Point{
	AfterRequest, AfterWrite, AfterStaging, AfterHandOut, AfterPrepare, AfterTargetCommit, AfterFinish,
	BeforeAbort, AfterAbort, BeforeReply,
}
