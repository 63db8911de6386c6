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
	"github.com/skiff/skiff/resources"
)

func read(t *testing.T, name string) string {
	text, err := os.ReadFile(name)
	require.NoError(t, err)
	return string(text)
}

func TestTheProgramInTheReadmePrintsWhatItSays(t *testing.T) {
	blocks := regexp.MustCompile("(?s)```go\n(.*?)```\n+```text\n(.*?)```").FindStringSubmatch(read(t, "README.md"))
	require.NotNil(t, blocks, "a block of Go, and then its output")
	program := filepath.Join(t.TempDir(), "main.go")
	require.NoError(t, os.WriteFile(program, []byte(blocks[1]), 0o600))
	output, err := exec.CommandContext(t.Context(), "go", "run", program).CombinedOutput()
	require.NoError(t, err, "%s", output)
	assert.Equal(t, blocks[2], string(output))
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
