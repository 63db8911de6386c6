//go:build !mpi

package ranks

import (
	"testing"

	"github.com/skiff/skiff/resources/comms"
)

var launch = comms.Run

// Main is the TestMain of a package that uses Run.
func Main(m *testing.M) { m.Run() }
