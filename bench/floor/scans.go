package main

import (
	"slices"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
)

// scanJobs are running sums, and jobs on positions.
var scanJobs = []job{
	{"scan/1001 numbers", scanRows(1, 1001)},
	{"scan/300,007 numbers", scanRows(1, 300_007)},
	{"scan/rows of [40,009, 5]", scanRows(40_009, 5)},
	{"scan/rows of [1001, 203]", scanRows(1001, 203)},
	{"scan/columns of [1001, 203]", scanColumns(1001, 203)},
	{"scan/columns of [40,009, 3]", scanColumns(40_009, 3)},
	{"scan/offsets of 100,003 counts", func(s *site) sides {
		counts, cs := s.keys(100_003, 20)
		out, want := output[int64](s, len(cs))
		return sides{func() error {
			return linalg.Scan(s.res, out, expr.Cast[int64](expr.Of(counts)), 0, expr.Sum, linalg.Exclusive())
		}, func() {
			total, offsets := int64(0), want[:len(cs)]
			for i, count := range cs {
				offsets[i] = total
				total += int64(count)
			}
		}}
	}},
	{"compact/half of 1001", compactAbove(1001, 0)},
	{"compact/half of 300,007", compactAbove(300_007, 0)},
	{"compact/a hundredth of 300,007", compactAbove(300_007, 0.98)},
	{"scatter/500 rows of 32 into 200,000", scatterRows(500, 32, 200_000)},
	{"scatter/20,011 rows of 3 into 10,007", scatterRows(20_011, 3, 10_007)},
	{"scatter/100,003 numbers into 1,000,003", scatterNumbers(100_003, 1_000_003)},
	{"search/101 numbers in 1001", search(101, 1001)},
	{"search/20,011 numbers in 11", search(20_011, 11)},
	{"search/20,011 numbers in 300,007", search(20_011, 300_007)},
}

func scanRows(rows, width int) func(*site) sides {
	return func(s *site) sides {
		x, xs := s.floats(rows, width)
		out, want := output[float32](s, rows, width)
		return sides{func() error { return linalg.Scan(s.res, out, expr.Of(x), linalg.PerRow, expr.Sum) }, func() {
			for i := range rows {
				total, from := float32(0), row(xs, i, width)
				to := row(want, i, width)[:len(from)]
				for j, v := range from {
					total += v
					to[j] = total
				}
			}
		}}
	}
}

func scanColumns(rows, width int) func(*site) sides {
	return func(s *site) sides {
		x, xs := s.floats(rows, width)
		out, want := output[float32](s, rows, width)
		return sides{func() error { return linalg.Scan(s.res, out, expr.Of(x), linalg.PerColumn, expr.Sum) }, func() {
			copy(want, xs[:width])
			from := xs[width:]
			above, to := want[:len(from)], want[width:][:len(from)]
			for i, v := range from {
				to[i] = above[i] + v
			}
		}}
	}
}

func compactAbove(n int, limit float32) func(*site) sides {
	return func(s *site) sides {
		x, xs := s.floats(n)
		out, want := output[int32](s, n)
		return sides{func() error {
			_, err := linalg.Compact(s.res, out, expr.Of(x).Greater(expr.Const(limit)))
			return err
		}, func() {
			found := want[:0]
			for i, v := range xs {
				if v > limit {
					found = append(found, int32(i))
				}
			}
		}}
	}
}

func scatterRows(rows, width, tableRows int) func(*site) sides {
	return func(s *site) sides {
		x, xs := s.floats(rows, width)
		keys, ks := s.keys(rows, tableRows)
		table, want := output[float32](s, tableRows, width)
		return sides{func() error { return linalg.Scatter(s.res, table, expr.Of(x), keys) }, func() {
			for i, k := range ks {
				copy(row(want, int(k), width), row(xs, i, width))
			}
		}}
	}
}

func scatterNumbers(n, length int) func(*site) sides {
	return func(s *site) sides {
		x, xs := s.floats(n)
		keys, ks := s.keys(n, length)
		table, want := output[float32](s, length)
		return sides{func() error { return linalg.Scatter(s.res, table, expr.Of(x), keys) }, func() {
			table, x := want, xs[:len(ks)]
			for i, k := range ks {
				table[k] = x[i]
			}
		}}
	}
}

func search(n, length int) func(*site) sides {
	return func(s *site) sides {
		sorted, ss := s.floats(length)
		slices.Sort(ss)
		x, xs := s.floats(n)
		out, want := output[int32](s, n)
		return sides{func() error { return linalg.SearchSorted(s.res, out, sorted, expr.Of(x)) }, func() {
			for i, v := range xs {
				at, _ := slices.BinarySearch(ss, v)
				want[i] = int32(at)
			}
		}}
	}
}
