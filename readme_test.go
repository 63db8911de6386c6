package skiff_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
)

func read(t *testing.T, name string) string {
	text, err := os.ReadFile(name)
	require.NoError(t, err)
	return string(text)
}

func TestTheProgramInTheReadmePrintsWhatItSays(t *testing.T) {
	blocks := regexp.MustCompile("(?s)```go\n(package main\n.*?)```\n+```text\n(.*?)```").FindStringSubmatch(read(t, "README.md"))
	require.NotNil(t, blocks, "a block of Go, and then its output")
	program := filepath.Join(t.TempDir(), "main.go")
	require.NoError(t, os.WriteFile(program, []byte(blocks[1]), 0o600))
	output, err := exec.CommandContext(t.Context(), "go", "run", program).CombinedOutput()
	require.NoError(t, err, "%s", output)
	assert.Equal(t, blocks[2], string(output))
}

func TestTheFormulaInTheReadme(t *testing.T) {
	res, err := resources.New()
	require.NoError(t, err)
	defer res.Close()
	g, err := sparse.FromEdges(res, mdspan.Of([]int{0, 0, 1}), mdspan.Of([]int{1, 2, 2}), 3, 3)
	require.NoError(t, err)
	x, out := mdspan.Of([]float32{1, 2, 4}), resources.Alloc[float32](res, 3)

	// out[v] = Σ |x[u] − x[v]| over the edges u → v: one kernel, and no temporary.
	msg := sparse.Src(x).Sub(sparse.Dst(x)).Abs()
	err = sparse.SpMM(res, out, msg, g, expr.Sum)
	require.NoError(t, err)
	assert.Equal(t, "[0 1 5]", out.String())
}

func TestTheNearestNeighboursInTheManual(t *testing.T) {
	res, err := resources.New()
	require.NoError(t, err)
	defer res.Close()
	points, k := mdspan.Of([]float64{0, 0, 3, 4, 3, 0}, 3, 2), 2

	g, err := sparse.KNN(res, points, k, mdspan.View[int64]{})
	require.NoError(t, err)
	sources, _ := g.Edges()
	nearest, distances := resources.Alloc[int64](res, g.NumEdges()), resources.Alloc[float64](res, g.NumEdges(), 1)
	err = linalg.Map(res, nearest, sources) // row i of nearest.Reshape(-1, k) lists the neighbours of point i
	require.NoError(t, err)
	gap := sparse.Src(points).Sub(sparse.Dst(points))
	err = sparse.SDDMM(res, distances, expr.Sqrt(expr.Dot(gap, gap)), g)
	require.NoError(t, err)
	assert.Equal(t, "[[2 1] [2 0] [0 1]]", nearest.Reshape(-1, k).String())
	assert.Equal(t, "[[3 5] [4 5] [3 4]]", distances.Reshape(-1, k).String())
}

// A block may leave out lines of the test, such as its checks of errors.
func TestRecipesInTheManualAreThoseThatTestsRun(t *testing.T) {
	for _, c := range []struct{ page, after, test string }{
		{"README.md", "is a formula", "readme_test.go"},
		{"docs/graphs.md", "# Nearest neighbours", "readme_test.go"},
		{"docs/matrices.md", "# Solving a system", "sparse/matrix/example_test.go"},
		{"docs/training.md", "To predict", "nn/example_test.go"},
		{"docs/training.md", "# A layer of your own", "nn/example_test.go"},
		{"docs/training.md", "# From a list of edges", "nn/example_test.go"},
	} {
		block := regexp.MustCompile("(?s)" + c.after + ".*?```go\n(.*?)```").FindStringSubmatch(read(t, c.page))
		require.NotNil(t, block, c)
		rest, found := read(t, c.test), false
		for line := range strings.Lines(block[1]) {
			_, rest, found = strings.Cut(rest, line)
			require.True(t, found, "%s has %q, and %s does not", c.page, line, c.test)
		}
	}
}

func TestThePlanInTheArchitectureIsTheRealOne(t *testing.T) {
	var trace strings.Builder
	res, err := resources.New(resources.Trace(&trace))
	require.NoError(t, err)
	defer res.Close()
	x, centres := resources.Alloc[float32](res, 1000, 24), resources.Alloc[float32](res, 10, 24)
	diff := expr.Of(x).Sub(expr.Gather(centres, expr.Of(resources.Alloc[int32](res, 1000))))
	require.NoError(t, linalg.Reduce(res, resources.Alloc[float32](res, 1000), diff.Square(), linalg.PerRow, expr.Sum))

	// The first line and the last ones name the machine's code path.
	steps := regexp.MustCompile(`(?s)plan for linalg.Reduce on [^\n]*\n(.*?)\n  on `)
	want, got := steps.FindStringSubmatch(read(t, "docs/architecture.md")), steps.FindStringSubmatch(trace.String())
	require.NotNil(t, want)
	require.NotNil(t, got, trace.String())
	assert.Equal(t, want[1], got[1])
}

func TestLinksInTheManualLeadToFiles(t *testing.T) {
	pages, err := filepath.Glob("docs/*.md")
	require.NoError(t, err)
	for _, page := range pages {
		assert.Contains(t, read(t, "README.md"), filepath.ToSlash(page))
	}
	for _, page := range append(pages, "README.md") {
		for _, link := range regexp.MustCompile(`\]\(([\w./-]+\.(?:md|svg))[#)]`).FindAllStringSubmatch(read(t, page), -1) {
			assert.FileExists(t, filepath.Join(filepath.Dir(page), link[1]), "in %s", page)
		}
	}
}
