package engine

import (
	"io"

	"github.com/skiff/skiff/internal/backend/driver"
)

// Config is what the options of resources.New set.
type Config struct {
	Device  string
	Threads int
	Limit   int64
	Stream  driver.Stream
	Binding driver.Binding
	Trace   io.Writer
}
