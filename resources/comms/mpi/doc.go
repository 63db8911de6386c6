// Package mpi runs a communicator over the processes that mpirun starts. It is a cgo binding to Open MPI, and is
// empty without the build tag mpi.
//
//	apt-get install openmpi-bin libopenmpi-dev pkg-config
//	go build -tags mpi ./examples/consensus
//	mpirun -n 4 ./consensus
//
// Every process calls Run, and then Finalize. After an error it should exit with a status other than 0 instead:
// mpirun then ends the other processes, even those that are stuck. It does the same when a process is killed.
//
// It may import resources, linalg/expr, mdspan and the internal layers, but not linalg.
package mpi
