//go:build mpi

package mpi

/*
#cgo pkg-config: ompi-c
#include <mpi.h>
*/
import "C"

import (
	"context"
	"runtime"
	"sync"

	"github.com/skiff/skiff/internal/compose/collective"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/resources/comms"
)

// library is the state of MPI in this process. Its lock is held in every call of MPI, which is asked only for
// MPI_THREAD_SERIALIZED.
var library struct {
	sync.Mutex
	finalize  func() error // nil until MPI is started
	finalized bool

	// world is a copy of MPI_COMM_WORLD. It carries the notices of ranks that fail, tagged by the number of the Run.
	world      C.MPI_Comm
	rank, size C.int
	runs       C.int

	// abandoned keeps in place the buffers of waits that were given up, for MPI may still use them.
	abandoned []*runtime.Pinner
}

// Run calls body as this process's rank of MPI_COMM_WORLD, and waits for the other ranks to finish theirs.
// All processes call it equally often. The first call starts MPI, which waits for them whatever ctx says.
//
// If body fails or panics on one rank, the waits of the others end with comms.ErrPeer.
func Run(ctx context.Context, body func(*comms.Communicator) error) error {
	const operator = "mpi.Run"
	t, err := open(ctx)
	if err == nil {
		err = collective.Run(ctx, t, func(g *collective.Group) error { return body((*comms.Communicator)(g)) })
	}
	if err == nil { // after an error, transfers may be pending
		err = t.close()
	}
	return array.Named(operator, err)
}

// Finalize ends MPI, after the last [Run]. It waits for all processes, and MPI cannot be started again.
// If no Run has started MPI, or the program started it itself, Finalize leaves it alone.
func Finalize() error {
	library.Lock()
	defer library.Unlock()
	if library.finalize == nil || library.finalized {
		return nil
	}
	library.finalized = true
	return array.Named("mpi.Finalize", library.finalize())
}

// start initialises MPI unless that has been done. The caller holds the lock.
func start() error {
	switch {
	case library.finalized:
		return array.Errorf(array.ErrDevice, "Finalize has been called, and MPI cannot be started again")
	case library.finalize != nil:
		return nil
	}
	var running, level C.int
	library.finalize = func() error { return nil }
	if C.MPI_Initialized(&running); running == 0 {
		library.finalize = initialize()
	}
	if C.MPI_Query_thread(&level); level < C.MPI_THREAD_SERIALIZED {
		library.finalized = true
		return array.Errorf(array.ErrDevice, "MPI runs below MPI_THREAD_SERIALIZED, which goroutines need")
	}
	// Until the handler is set, an error in MPI ends the job.
	var world C.MPI_Comm
	var rank, size C.int
	C.MPI_Comm_dup(C.MPI_COMM_WORLD, &world) //nolint:gocritic // it sees what cgo generates
	C.MPI_Comm_rank(world, &rank)
	C.MPI_Comm_size(world, &size)
	library.world, library.rank, library.size = world, rank, size
	return check(C.MPI_Comm_set_errhandler(world, C.MPI_ERRORS_RETURN))
}

// initialize starts MPI on a thread that it keeps, because the same thread must end it.
func initialize() (finalize func() error) {
	turn, status := make(chan struct{}), make(chan C.int)
	go func() {
		runtime.LockOSThread()
		var level C.int
		status <- C.MPI_Init_thread(nil, nil, C.MPI_THREAD_SERIALIZED, &level)
		<-turn
		status <- C.MPI_Finalize()
	}()
	<-status // a failure ends the process
	return func() error {
		close(turn)
		if code := <-status; code != C.MPI_SUCCESS {
			return array.Errorf(array.ErrDevice, "MPI_Finalize gave the code %d", code)
		}
		return nil
	}
}

func check(code C.int) error {
	if code == C.MPI_SUCCESS {
		return nil
	}
	var text [C.MPI_MAX_ERROR_STRING]C.char
	var length C.int
	C.MPI_Error_string(code, &text[0], &length)
	return array.Errorf(array.ErrDevice, "MPI: %s", C.GoStringN(&text[0], length))
}
