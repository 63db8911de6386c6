//go:build linux && amd64 && !nocuda

package bench

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/bench/internal/contest"
	"github.com/skiff/skiff/bench/internal/inputs"
	"github.com/skiff/skiff/internal/testkit/emulator"
	"github.com/skiff/skiff/internal/testkit/toolkit"
	"github.com/skiff/skiff/resources"
)

// Row counts shape no kernel, so these few rows get the kernels that inputs.GPU gets.
var miniature = inputs.Sizes{Shapes: []inputs.Shape{{Rows: 64, Cols: 128}}, Graphs: inputs.Small.Graphs, Widths: []int{128}}

// scalarRows read no run of neighbouring elements.
var scalarRows = []string{"map-offset", "columns-by-key"}

var (
	noLocalMemory = regexp.MustCompile(`STACK:0 .*LOCAL:0 `)
	wideLoad      = regexp.MustCompile(`\bLDG\S*\.128\b`)
)

func TestGPUKernelsSpillNothingAndLoad128Bits(t *testing.T) {
	kit, dir := toolkit.Find(t, toolkit.Versions[0]), t.TempDir()
	features := slices.Concat(contest.Dense(miniature), contest.SpMM(miniature), contest.Edges(miniature), contest.Attention(miniature))
	users := map[string][]string{} // the rows that launch each source
	scalar := slices.Clone(scalarRows)
	for _, c := range contest.Keys(miniature) {
		scalar = append(scalar, c.Row)
	}
	for _, c := range slices.Concat(features, contest.Keys(miniature)) {
		for _, source := range record(t, c, dir) {
			users[source] = append(users[source], c.Row)
		}
	}
	t.Setenv("SKIFF_CUDA_LIBS", kit.Lib)
	t.Setenv("PATH", kit.Bin+string(filepath.ListSeparator)+os.Getenv("PATH"))

	for _, arch := range []string{"80", "90"} {
		t.Run("sm_"+arch, func(t *testing.T) {
			run(t, "go", slices.AppendSeq([]string{"run", "../kernels/cuda/internal/precompile", "-arch", arch}, maps.Keys(users))...)
			wide := slices.Clone(scalar)
			for source, rows := range users {
				cubin := strings.TrimSuffix(source, ".cu") + ".cubin"
				assert.Regexp(t, noLocalMemory, run(t, "cuobjdump", "--dump-resource-usage", cubin), "a kernel of %v spills", rows)
				// Disassembling is slow, so one kernel of a row is enough.
				unproven := slices.ContainsFunc(rows, func(row string) bool { return !slices.Contains(wide, row) })
				if unproven && wideLoad.MatchString(run(t, "cuobjdump", "--dump-sass", cubin)) {
					wide = append(wide, rows...)
				}
			}
			for _, c := range features {
				assert.Contains(t, wide, c.Row, "no 128-bit load")
			}
		})
	}
}

// record runs a case on the emulator, and returns the sources of its kernels, which it moves to dir.
func record(t *testing.T, c contest.Case, dir string) (sources []string) {
	emulator.Use(t)
	res, err := resources.New(resources.Device("cuda"))
	require.NoError(t, err)
	defer func() { require.NoError(t, res.Close()) }()
	ready, err := c.SetUp(res)
	require.NoError(t, err)

	own := t.TempDir()
	t.Setenv("SKIFF_EMULATOR_RECORD", own)
	require.NoError(t, ready.Skiff())
	t.Setenv("SKIFF_EMULATOR_RECORD", "")
	files, err := os.ReadDir(own)
	require.NoError(t, err)
	for _, file := range files {
		source := filepath.Join(dir, file.Name())
		require.NoError(t, os.Rename(filepath.Join(own, file.Name()), source))
		sources = append(sources, source)
	}
	return sources
}

func run(t *testing.T, program string, args ...string) string {
	output, err := exec.Command(program, args...).CombinedOutput()
	require.NoError(t, err, "%s", output)
	return string(output)
}
