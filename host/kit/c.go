package kit

import (
	"context"
	"errors"
)

func compileC(context.Context, job) error { return errors.ErrUnsupported }
