//go:build !wasip1

package sdk

// register has nothing to do natively, where tests hand the factory to sinktest themselves.
func register(Factory) {}
