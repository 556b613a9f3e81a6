package sandbox

// PruneCache is for the tests in package sandbox_test.
var PruneCache = pruneCache
