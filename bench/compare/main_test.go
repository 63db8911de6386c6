package main

import (
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/bench/internal/contest"
	"github.com/skiff/skiff/bench/internal/inputs"
	"github.com/skiff/skiff/bench/internal/timing"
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

func TestACrashCostsOnlyThePeerThatCrashed(t *testing.T) {
	interpreter := filepath.Join(t.TempDir(), "python")
	require.NoError(t, os.WriteFile(interpreter, []byte(`#!/bin/sh
while read -r request; do
	case $request in
	*'"load"'*) echo '{"peers": ["fragile", "next"]}' ;;
	*'"name":"fragile"'*) exit 3 ;;
	*) echo '{"declined": "it was asked"}' ;;
	esac
done
`), 0o777))
	out, err := compare(t, "-small", "-only", "^add-64/", "-python", interpreter)
	require.ErrorContains(t, err, "incomplete")
	assert.Contains(t, out, "PROBLEM: add-64/64: fragile leaves this row: the PyTorch environment's process has ended (exit status 3)")
	assert.Contains(t, out, "next is left out: it was asked")
	assert.Regexp(t, `add-64 +\S+ +agrees`, out)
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
		r.Rows[0].judge([]goal{ratio(1.5), noSlower}, &report{})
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
	lighter := &measurement{Peers: []peerTime{{"best", 1, 3}, {"near", 4.9, 3}, {"far", 5.1, 1}, {"rival", 50, 0}}}
	assert.Equal(t, []string{"far"}, outclassedIn(lighter, []goal{ratioOver("rivals", 1, "rival")}))
	quick := &measurement{Peers: []peerTime{{"best", 1e-5, 3}, {"far", 1e-2, 3}}}
	assert.Empty(t, outclassedIn(quick, nil))
	startedSlowly := &measurement{Peers: []peerTime{{"best", 0.01, 3}, {"far", 0.5, 0}}, SatOut: []string{"absent"}}
	assert.Equal(t, []string{"absent"}, outclassedIn(startedSlowly, nil))
	lighter.Input = "small/128"
	assert.Empty(t, outclassedIn(lighter, nil))
}

func TestTheSlowRetireAndAFailureCostsOnePeer(t *testing.T) {
	pretend := func(name string, first, later float64, err error) *contender {
		clock := func(calls int) (time.Duration, error) { return time.Duration(1e9 * later * float64(calls)), err }
		return &contender{Entrant: timing.Entrant{Name: name, Clock: clock}, first: first}
	}
	loading := pretend("loading", 1, 0.012, nil)
	loading.debut = true
	field := []*contender{
		pretend("best", 0.012, 0.012, nil), loading, pretend("behind", 0.017, 0.017, nil), pretend("far", 0.036, 0.036, nil),
		pretend("hopeless", 1, 1, nil), pretend("broken", 0.001, 0.001, io.EOF),
	}
	c := &comparison{report: &report{Timed: true}}
	require.NoError(t, c.race(slices.Concat(field[5:], field[:5]), field))
	for i, turns := range []int{rounds, rounds, enoughTurns, 1, 0, 0} {
		assert.Equal(t, turns, field[i].Turns(), field[i].Name)
	}
	assert.ErrorIs(t, field[5].failed, io.EOF)
	ours := []*contender{pretend(skiffName, 1, 1, io.EOF)}
	assert.ErrorIs(t, c.race(ours, ours), io.EOF)
}

func TestOnlyTheSmallGraphMayBeATenthSlower(t *testing.T) {
	judged := func(onSmall, onSparse float64) string {
		return noSlower.judge([]*measurement{{Input: "small/16", Ratio: onSmall}, {Input: "sparse/16", Ratio: onSparse}}).String()
	}
	assert.Equal(t, "worst ratio 0.91 ≥ 0.9", judged(0.91, 2))
	assert.Equal(t, "worst ratio 0.89 < 0.9 on small/16", judged(0.89, 2))
	assert.Equal(t, "worst ratio 0.99 < 1 on sparse/16", judged(0.91, 0.99))
}

func TestThePageGetsFamiliesAndAMeanOfOutsidePeers(t *testing.T) {
	r := &report{Timed: true}
	add := func(name, peer string, ratio float64) {
		of := &row{Name: name, Title: name, Inputs: []*measurement{
			{Input: "dense/128", Ratio: ratio, Seconds: 1, FirstCallSeconds: 3, Peers: []peerTime{{peer, ratio, 1}}},
		}}
		of.judge([]goal{noSlower}, &report{})
		r.Rows = append(r.Rows, of)
	}
	add("scan", "NumPy", 8)
	add("spmm-sum", "DGL", 2)
	add("onebit-any", contest.InFloats, 100)
	add("row-scan", "NumPy", 0.5)
	path := filepath.Join(t.TempDir(), "page.md")
	require.NoError(t, os.WriteFile(path, []byte("above\n"+beginMark+"stale\n"+endMark+"below\n"), 0o666))
	require.NoError(t, r.updatePage(path))
	page, err := os.ReadFile(path)
	require.NoError(t, err)
	for _, want := range []string{
		"above\n" + beginMark, "| scans | 2 | 0.5 | NumPy | MISSED |\n| spmm-sum | 2 | 2 | DGL | met |\n| *1-bit", "3 rows with outside peers is 2.",
		"Their mean is 100.", "| dense/128 | 3 s | 1 s | 2 s |", "Missed by row-scan: worst ratio 0.5 < 1", endMark + "below\n",
	} {
		assert.Contains(t, string(page), want)
	}
	assert.NotContains(t, string(page), "stale")

	require.NoError(t, os.WriteFile(path, []byte("no marks"), 0o666))
	assert.ErrorContains(t, r.updatePage(path), "lacks the line")
}

func TestAProcessorIsNamedByItsModel(t *testing.T) {
	const info = "vendor_id\t: AuthenticAMD\ncpu family\t: 25\nmodel\t\t: 1\nmodel name\t: AMD EPYC\n"
	assert.Equal(t, "AMD EPYC Zen 3 (family 25, model 1)", processor(info))
	assert.Equal(t, "AMD EPYC (family 99, model 1)", processor(strings.Replace(info, "25", "99", 1)))
	assert.Empty(t, processor(""))
}

func TestEveryTargetHasCases(t *testing.T) {
	rows := map[string]bool{}
	for _, one := range contest.All(inputs.Small) {
		rows[one.Row] = true
	}
	for _, target := range append(cpuTargets, gpuTargets...) {
		assert.Contains(t, rows, target.row)
	}
	for _, f := range families {
		assert.Subset(t, slices.Collect(maps.Keys(rows)), f.rows)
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

func TestTheLimitFollowsTheGaugeOfTheSameTurns(t *testing.T) {
	r := &report{Limits: map[contest.Bound]float64{contest.Reading: 60}, Gauges: map[contest.Bound]float64{contest.Reading: 50}}
	assert.InDelta(t, 30, r.limitFor(&measurement{Bound: contest.Reading, Gauge: 25}), 1e-9, "a faster stream keeps its lead")
	assert.InDelta(t, 60, r.limitFor(&measurement{Bound: contest.Reading}), 1e-9)
	assert.Zero(t, r.limitFor(&measurement{}))
}
