package main

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/bench/internal/contest"
	"github.com/skiff/skiff/bench/internal/inputs"
)

// compare runs the program with the peers in Go alone.
func compare(t *testing.T, args ...string) (string, error) {
	t.Setenv("SKIFF_PEERS", t.TempDir())
	var out strings.Builder
	err := run(t.Context(), args, &out, io.Discard)
	return out.String(), err
}

// saved returns the file of a small run, and its figures.
func saved(t *testing.T) (string, *report) {
	path := filepath.Join(t.TempDir(), "figures.json")
	_, err := compare(t, "-small", "-only", "^add/", "-json", path)
	require.ErrorContains(t, err, "incomplete")
	r, err := readReport(path)
	require.NoError(t, err)
	return path, r
}

func TestMissingPeersAreReportedAndTheRestRun(t *testing.T) {
	out, err := compare(t, "-small", "-only", "spmm-sum/tiny/20")
	require.ErrorContains(t, err, "incomplete")
	assert.Contains(t, out, "PROBLEM: the PyTorch environment is missing")
	assert.Contains(t, out, "PROBLEM: the DGL environment is missing")
	assert.Regexp(t, `spmm-sum +\S+ +agrees +(plain|gonum)`, out)
}

func TestAgainstTakesThePeersFromAFile(t *testing.T) {
	path, r := saved(t)
	r.Rows[0].Inputs[0].Peers = []peerTime{{Name: "abacus", Seconds: 60}}
	require.NoError(t, r.writeJSON(path))
	out, err := compare(t, "-small", "-only", "^add/", "-against", path)
	require.NoError(t, err)
	assert.Regexp(t, `%\) +abacus +60 s`, out)

	out, err = compare(t, "-small", "-only", "^sum/", "-against", path)
	require.Error(t, err)
	assert.Contains(t, out, "the saved run lacks this case")

	r.Rows[0].Inputs[0].Digest[0] *= 1.001
	require.NoError(t, r.writeJSON(path))
	out, err = compare(t, "-small", "-only", "^add/", "-against", path)
	require.Error(t, err)
	assert.Contains(t, out, "the result has changed")
}

func TestAMissIsMarkedAndFailsTheRun(t *testing.T) {
	path, r := saved(t)
	r.Timed, r.Problems = true, nil
	judged := func(ratios ...float64) (table string, err error) {
		r.Rows = []*row{{Name: "add", Title: "add"}}
		for _, ratio := range ratios {
			r.Rows[0].Inputs = append(r.Rows[0].Inputs, &measurement{Ratio: ratio})
		}
		r.Rows[0].judge([]goal{ratio(1.5), noSlower}, nil)
		require.NoError(t, r.writeJSON(path))
		_, err = compare(t, "-from", path, "-markdown", path+".md", "-chart", path+".svg")
		text, unread := os.ReadFile(path + ".md")
		require.NoError(t, unread)
		return string(text), err
	}

	table, err := judged(1, 4)
	require.NoError(t, err)
	assert.Contains(t, table, "| add | 2 | met |")

	table, err = judged(0.5, 8)
	require.ErrorContains(t, err, "these rows miss their targets: add")
	assert.Contains(t, table, "| add | 2 | MISSED |")
	assert.Contains(t, table, "worst ratio 0.5 < 1")
	_, err = compare(t, "-from", path, "-lenient")
	require.NoError(t, err)
	chart, err := os.ReadFile(path + ".svg")
	require.NoError(t, err)
	assert.Contains(t, string(chart), "target missed")
}

func TestRowsPastTheTimeLimitAreMarked(t *testing.T) {
	path, _ := saved(t)
	out, err := compare(t, "-small", "-only", "^add/", "-against", path, "-for", "1ns", "-lenient")
	require.NoError(t, err)
	assert.Regexp(t, `add +none +UNFINISHED`, out)
}

func TestTheInputsFitTheCard(t *testing.T) {
	for gibibytes, rows := range map[int64]int{4: 1 << 19, 8: 1 << 20, 24: 1 << 21, 40: 1 << 22, 80: 1 << 23, 140: 1 << 23} {
		assert.Equal(t, rows, inputs.GPU(gibibytes << 30).Shapes[0].Rows, "%d GiB", gibibytes)
	}
}

func TestOnlySlowPeersThatNoGoalNamesSitOut(t *testing.T) {
	lighter := &measurement{Peers: []peerTime{{"best", 1, 3}, {"near", 2.9, 3}, {"far", 3.1, 0}, {"rival", 50, 0}}}
	assert.Equal(t, []string{"far"}, outclassedIn(lighter, []goal{ratioOver("rivals", 1, "rival")}))
	quick := &measurement{Peers: []peerTime{{"best", 1e-5, 3}, {"far", 1e-2, 3}}}
	assert.Empty(t, outclassedIn(quick, nil))
}

func TestEveryTargetHasCases(t *testing.T) {
	rows := map[string]bool{}
	for _, one := range contest.All(inputs.Small) {
		rows[one.Row] = true
	}
	for _, target := range append(cpuTargets, gpuTargets...) {
		assert.Contains(t, rows, target.row)
	}
}

func TestBadArguments(t *testing.T) {
	for args, want := range map[string]string{
		"-only nothing":                 `no row/input matches "nothing"`,
		"-only (":                       "missing closing )",
		"add":                           "pick rows with -only",
		"-device tpu":                   "must be cpu, cuda or cuda:N",
		"-device cuda -peer-device cpu": "needs -small",
		"-from a -against b":            "cannot go with -against",
		"-against absent.json":          "absent.json",
	} {
		_, err := compare(t, strings.Fields(args)...)
		assert.ErrorContains(t, err, want, args)
	}
}
