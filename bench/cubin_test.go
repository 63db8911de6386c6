//go:build counts && linux && amd64 && !nocuda

package bench

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/testkit/toolkit"
)

var (
	archs         = []string{"80", "90"}
	resourceUsage = regexp.MustCompile(`REG:(\d+) STACK:(\d+) .*LOCAL:(\d+) `)
	wideLoad      = regexp.MustCompile(`\bLDG\S*\.128\b`)
)

// usage is the most that some kernels take for each thread.
type usage struct{ registers, spilt int }

// checkMachineCode compiles the kernels of each row for an architecture, and notes their usage.
func checkMachineCode(t *testing.T, kit toolkit.Toolkit, arch string, table []*counts) {
	t.Setenv("SKIFF_CUDA_LIBS", kit.Lib)
	t.Setenv("PATH", kit.Bin+string(filepath.ListSeparator)+os.Getenv("PATH"))
	var sources []string
	for _, c := range table {
		sources = append(sources, c.sources...)
	}
	slices.Sort(sources)
	run(t, "go", append([]string{"run", "../kernels/cuda/internal/precompile", "-arch", arch}, slices.Compact(sources)...)...)

	dumps := map[[2]string]string{}
	dump := func(what, source string) string {
		key := [2]string{what, source}
		if dumps[key] == "" {
			dumps[key] = run(t, "cuobjdump", what, strings.TrimSuffix(source, ".cu")+".cubin")
		}
		return dumps[key]
	}
	for _, c := range table {
		var most usage
		for _, source := range c.sources {
			fields := resourceUsage.FindStringSubmatch(dump("--dump-resource-usage", source))
			require.NotNil(t, fields)
			number := func(i int) int {
				n, err := strconv.Atoi(fields[i])
				require.NoError(t, err)
				return n
			}
			most = usage{max(most.registers, number(1)), max(most.spilt, number(2)+number(3))}
		}
		c.machineCode[arch] = most
		assert.NotZero(t, most.registers, "%s has no kernel", c.Case)
		assert.Zero(t, most.spilt, "a kernel of %s spills", c.Case)
		if boundOf(c.Case).loads128Bits {
			loadsWide := func(source string) bool { return wideLoad.MatchString(dump("--dump-sass", source)) }
			assert.True(t, slices.ContainsFunc(c.sources, loadsWide), "%s has no 128-bit load", c.Case)
		}
	}
}

func run(t *testing.T, program string, args ...string) string {
	output, err := exec.Command(program, args...).CombinedOutput()
	require.NoError(t, err, "%s", output)
	return string(output)
}
