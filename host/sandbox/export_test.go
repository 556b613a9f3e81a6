package sandbox

// For the tests in package sandbox_test.
var (
	Offered    = offered
	PruneCache = pruneCache
)
