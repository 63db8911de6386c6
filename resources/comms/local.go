package comms

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/skiff/skiff/internal/compose/collective"
	"github.com/skiff/skiff/internal/core/array"
)

const maxLocalRanks = 1 << 16

// Run calls body on size ranks, each a goroutine of this process, and waits for them all. size is 1 to 65536.
//
// If body fails or panics on one rank, the waits of the others end with [ErrPeer]. Run returns the error of the
// lowest rank that failed for a reason of its own.
func Run(ctx context.Context, size int, body func(*Communicator) error) error {
	const operator = "comms.Run"
	if size < 1 || size > maxLocalRanks {
		return array.Named(operator, array.Errorf(array.ErrShape, "there are %d ranks, and there must be 1 to %d", size, maxLocalRanks))
	}
	w := &world{posted: make([][]collective.Packet, size), round: newRound(), aborted: make(chan struct{})}
	errs := make([]error, size)
	var ranks sync.WaitGroup
	for rank := range size {
		ranks.Go(func() {
			errs[rank] = collective.Run(ctx, local{w, rank}, func(g *collective.Group) error { return body((*Communicator)(g)) })
		})
	}
	ranks.Wait()
	for rank, err := range errs {
		if err != nil && !errors.Is(err, ErrPeer) {
			return fmt.Errorf("%s: rank %d: %w", operator, rank, err)
		}
	}
	return array.Named(operator, w.reason)
}

// world is what the ranks of one Run share.
type world struct {
	posted [][]collective.Packet // what each rank offers in the present transfer

	mu    sync.Mutex
	round *round

	abort   sync.Once
	aborted chan struct{}
	reason  error
}

// round is one meeting of all the ranks.
type round struct {
	arrived int
	sum     uint64
	done    chan struct{}
}

func newRound() *round { return &round{done: make(chan struct{})} }

// local is the transport of one rank of a world.
type local struct {
	*world
	rank int
}

func (l local) Rank() int { return l.rank }

func (l local) Size() int { return len(l.posted) }

func (l local) Sum(ctx context.Context, word uint64) (uint64, error) {
	l.mu.Lock()
	r := l.round
	r.sum += word
	if r.arrived++; r.arrived == l.Size() {
		l.round = newRound()
		close(r.done)
	}
	l.mu.Unlock()

	var err error
	select {
	case <-r.done:
	case <-l.aborted:
		err = l.reason
	case <-ctx.Done():
		err = ctx.Err()
	}
	select {
	case <-r.done: // a meeting that took place counts, whatever has happened since
		return r.sum, nil
	default:
		return 0, err
	}
}

func (l local) Exchange(ctx context.Context, send, recv []collective.Packet) error {
	byPeer := func(a, b collective.Packet) int { return cmp.Compare(a.Peer, b.Peer) }
	return l.share(ctx, slices.SortedFunc(slices.Values(send), byPeer), func() {
		for _, in := range recv {
			theirs := l.posted[in.Peer]
			own, _ := slices.BinarySearchFunc(theirs, collective.Packet{Peer: l.rank}, byPeer)
			copy(in.Data, theirs[own].Data)
		}
	})
}

func (l local) AllGather(ctx context.Context, out, in []byte) error {
	return l.share(ctx, []collective.Packet{{Data: in}}, func() {
		for rank, theirs := range l.posted {
			copy(out[rank*len(in):], theirs[0].Data)
		}
	})
}

// share posts this rank's packets, calls read once all ranks have posted, and returns once all have read.
func (l local) share(ctx context.Context, packets []collective.Packet, read func()) error {
	l.posted[l.rank] = packets
	if _, err := l.Sum(ctx, 0); err != nil {
		return err
	}
	read()
	_, err := l.Sum(ctx, 0)
	return err
}

func (l local) Abort(reason string) {
	l.abort.Do(func() {
		l.reason = collective.PeerError(l.rank, reason)
		close(l.aborted)
	})
}
