// Package bench measures Skiff's primitives beside plain Go loops and gonum.
//
//	go test -bench . ./bench
//	go test -bench 'SpMM/sparse/128/spmm-sum' ./bench
//	GOMAXPROCS=1 go test -bench 'Dense/524288x128/add' ./bench
//
// Each row first checks that all contenders give the same result. It then runs
// them in turns, each on GOMAXPROCS threads, and reports from the median times:
//
//	ns/op      Skiff's time
//	GB/s       the bytes of the operands, each counted once, over Skiff's time
//	Medges/s   millions of edges over Skiff's time
//	GFLOP/s    the additions and multiplications of a matrix product, likewise
//	x-plain    a plain Go loop's time over Skiff's; above 1, Skiff is faster
//	x-gonum    likewise for gonum, where it has the operation
//	%limit     Skiff's GB/s as a share of the best that anything reaches in the
//	           same turns: on a copy for rows that write a matrix, on a sum for
//	           rows that only read one
//
// The program in compare runs the same rows beside PyTorch, DGL and others, and judges them.
//
// It may import any package but those of internal/testkit.
package bench
