package golden

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/resources"
)

// forms is the lines of a trace that come from the back end, and not from the planner.
var forms = regexp.MustCompile(`(?m)^  on \w+: .*\n`)

// CheckPlans is Check of the plans that some calls make on a path of the CPU, in a subtest.
func CheckPlans(t *testing.T, name, path string, calls func(*resources.Handle) error) {
	t.Run(name, func(t *testing.T) {
		var trace strings.Builder
		t.Setenv("SKIFF_CPU", path)
		res, err := resources.New(resources.Threads(1), resources.Trace(&trace))
		require.NoError(t, err)
		require.NoError(t, calls(res))
		require.NoError(t, res.Close())
		CheckTrace(t, name, trace.String())
	})
}

// CheckTrace is Check of the planner's part of a trace.
func CheckTrace(t *testing.T, name, trace string) { Check(t, name, forms.ReplaceAllString(trace, "")) }
