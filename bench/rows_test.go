package bench

import (
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/bench/internal/contest"
	"github.com/skiff/skiff/bench/internal/inputs"
	"github.com/skiff/skiff/bench/internal/timing"
	"github.com/skiff/skiff/resources"
)

func BenchmarkDense(b *testing.B)  { benchmarkAll(b, contest.Dense(inputs.CPU)) }
func BenchmarkKeys(b *testing.B)   { benchmarkAll(b, contest.Keys(inputs.CPU)) }
func BenchmarkSpMM(b *testing.B)   { benchmarkAll(b, contest.SpMM(inputs.CPU)) }
func BenchmarkSpMV(b *testing.B)   { benchmarkAll(b, contest.SpMV(inputs.CPU)) }
func BenchmarkEdges(b *testing.B)  { benchmarkAll(b, contest.Edges(inputs.CPU)) }
func BenchmarkGemm(b *testing.B)   { benchmarkAll(b, contest.Gemm(inputs.CPU)) }
func BenchmarkGraphs(b *testing.B) { benchmarkAll(b, contest.Graphs(inputs.CPU)) }

func BenchmarkOneBit(b *testing.B)     { benchmarkAll(b, contest.OneBit(inputs.CPU)) }
func BenchmarkAttention(b *testing.B)  { benchmarkAll(b, contest.Attention(inputs.CPU)) }
func BenchmarkRelational(b *testing.B) { benchmarkAll(b, contest.Relational(inputs.CPU)) }
func BenchmarkNetworks(b *testing.B)   { benchmarkAll(b, contest.Networks(inputs.CPU)) }

func BenchmarkAdd64(b *testing.B) {
	c := setUp(b, contest.Add64)
	benchmark(b, c)
	b.ReportMetric(testing.AllocsPerRun(1000, func() { _ = c.Skiff() }), "allocs/call")
}

// BenchmarkLimit shows the streams behind %limit. ns/op is that of the fastest.
func BenchmarkLimit(b *testing.B) {
	for _, bound := range []contest.Bound{contest.Copying, contest.Reading} {
		b.Run(string(bound), func(b *testing.B) {
			limit := setUp(b, bound.Limit(inputs.CPU))
			streams := entrants(limit)
			takeTurns(b, streams)
			for _, stream := range streams {
				b.ReportMetric(float64(limit.Bytes)/stream.Median()/1e9, stream.Name+"-GB/s")
			}
			b.ReportMetric(1e9*fastest(streams), "ns/op")
		})
	}
}

func benchmarkAll(b *testing.B, cases []contest.Case) {
	for _, c := range cases {
		b.Run(c.Input+"/"+c.Row, func(b *testing.B) { benchmark(b, setUp(b, c)) })
	}
}

func benchmark(b *testing.B, c *contest.Contest) {
	require.NoError(b, c.Check())
	var limit *contest.Contest
	var streams []*timing.Entrant
	if c.Bound != "" {
		limit = setUp(b, c.Bound.Limit(inputs.CPU))
		streams = entrants(limit)
	}
	contenders := entrants(c)
	takeTurns(b, slices.Concat(contenders, streams))

	ours := contenders[0].Median()
	b.ReportMetric(1e9*ours, "ns/op")
	for _, peer := range contenders[1:] {
		b.ReportMetric(peer.Median()/ours, "x-"+strings.ReplaceAll(peer.Name, " ", "-"))
	}
	if c.Edges > 0 {
		b.ReportMetric(float64(c.Edges)/ours/1e6, "Medges/s")
	}
	if c.Flops > 0 {
		b.ReportMetric(float64(c.Flops)/ours/1e9, "GFLOP/s")
	}
	rate := float64(c.Bytes) / ours
	if rate > 0 {
		b.ReportMetric(rate/1e9, "GB/s")
	}
	if limit != nil {
		b.ReportMetric(100*rate*fastest(streams)/float64(limit.Bytes), "%limit")
	}
}

// newHandle returns a handle on as many threads as the peers use. Its memory is freed when the row ends.
func newHandle(tb testing.TB) *resources.Handle {
	res, err := resources.New(resources.Threads(runtime.GOMAXPROCS(0)))
	require.NoError(tb, err)
	tb.Cleanup(func() { require.NoError(tb, res.Close()) })
	return res
}

func setUp(b *testing.B, c contest.Case) *contest.Contest {
	ready, err := c.SetUp(newHandle(b))
	require.NoError(b, err)
	return ready
}

// entrants returns Skiff, and then its peers.
func entrants(c *contest.Contest) []*timing.Entrant {
	all := []*timing.Entrant{{Name: "skiff", Clock: timing.Of(c.Skiff, nil)}}
	for name, peer := range c.Peers() {
		all = append(all, &timing.Entrant{Name: name, Clock: timing.OfFunc(peer)})
	}
	return all
}

// takeTurns times the entrants one after another, for as long as b asks.
func takeTurns(b *testing.B, entrants []*timing.Entrant) {
	const minTurns = 7 // enough for a median, however slow the peers are
	round := func() {
		for _, e := range entrants {
			require.NoError(b, e.Turn())
		}
	}
	for b.Loop() {
		round()
	}
	for range minTurns - b.N {
		round()
	}
}

func fastest(entrants []*timing.Entrant) float64 {
	seconds := entrants[0].Median()
	for _, e := range entrants {
		seconds = min(seconds, e.Median())
	}
	return seconds
}
