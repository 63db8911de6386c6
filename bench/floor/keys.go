package main

import (
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
)

// keyJobs add into a table by key.
var keyJobs = []job{
	{"keys/add 500 rows of 32 into 200,000", addRows(500, 32, 200_000)},
	{"keys/add 1001 numbers into 1,000,003", addNumbers(1001, 1_000_003)},
	{"keys/add 20,011 rows of 50 into 101", addRows(20_011, 50, 101)},
	{"keys/add 100,003 rows of 3 into 10,007", addRows(100_003, 3, 10_007)},
	{"keys/weighted histogram of 300,007 in 1000 bins", addNumbers(300_007, 1000)},
	{"keys/gradient of the means of 20,011 rows of 50", gradientOfMeans(20_011, 50, 101)},
	{"keys/histogram of 300,007 in 256 bins", histogram(300_007, 256)},
	{"keys/histogram of 300,007 in 50,021 bins", histogram(300_007, 50_021)},
}

func addRows(rows, width, tableRows int) func(*site) sides {
	return func(s *site) sides {
		x, xs := s.floats(rows, width)
		keys, ks := s.keys(rows, tableRows)
		table, want := output[float32](s, tableRows, width)
		return sides{func() error {
			return linalg.ReduceRowsByKey(s.res, table, expr.Of(x), keys, expr.Sum, linalg.Accumulate())
		}, func() {
			for i, k := range ks {
				add(row(want, int(k), width), row(xs, i, width))
			}
		}}
	}
}

func addNumbers(n, bins int) func(*site) sides {
	return func(s *site) sides {
		x, xs := s.floats(n)
		keys, ks := s.keys(n, bins)
		table, want := output[float32](s, bins)
		return sides{func() error {
			return linalg.ReduceRowsByKey(s.res, table, expr.Of(x), keys, expr.Sum, linalg.Accumulate())
		}, func() {
			table, x := want, xs[:len(ks)]
			for i, k := range ks {
				table[k] += x[i]
			}
		}}
	}
}

func histogram(n, bins int) func(*site) sides {
	return func(s *site) sides {
		keys, ks := s.keys(n, bins)
		out, want := output[int32](s, bins)
		return sides{func() error { return linalg.ReduceRowsByKey(s.res, out, expr.Const[int32](1), keys, expr.Sum) }, func() {
			clear(want)
			for _, k := range ks {
				want[k]++
			}
		}}
	}
}

func gradientOfMeans(rows, width, numKeys int) func(*site) sides {
	return func(s *site) sides {
		x, _ := s.floats(rows, width)
		gradOut, gs := s.floats(numKeys, width)
		keys, ks := s.keys(rows, numKeys)
		grad, want := output[float32](s, rows, width)
		counts := make([]int32, numKeys)
		return sides{func() error { return linalg.ReduceRowsByKeyBwd(s.res, grad, x, gradOut, expr.Of(x), keys, expr.Mean) }, func() {
			clear(counts)
			for _, k := range ks {
				counts[k]++
			}
			for i, k := range ks {
				from, share := row(gs, int(k), width), 1/float32(counts[k])
				to := row(want, i, width)[:len(from)]
				for j, v := range from {
					to[j] = v * share
				}
			}
		}}
	}
}
