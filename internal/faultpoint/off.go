//go:build !faults

package faultpoint

// Reach does nothing in this build.
func Reach(Point) {}
