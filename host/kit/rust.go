package kit

import (
	"context"
	"errors"
)

func compileRust(context.Context, job) error { return errors.ErrUnsupported }
