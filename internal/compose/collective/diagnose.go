package collective

import (
	"cmp"
	"context"
	"sort"

	"github.com/skiff/skiff/internal/core/array"
)

// diagnose returns the first cause of a disagreement, the same on every rank. The ranks search for it together,
// and share only the words that name it, so that none holds more than its own statement.
func (g *Group) diagnose(ctx context.Context, own statement) error {
	q := inquiry{ctx: ctx, transport: g.transport}
	cause := q.cause(own)
	return cmp.Or(g.abort(q.err), cause)
}

// inquiry is a series of questions that all ranks ask together. After an error of the transport it asks no more.
type inquiry struct {
	ctx       context.Context
	transport Transport
	err       error
}

func (q *inquiry) cause(own statement) error {
	if rank, found := q.firstRank(own.Failure != ""); found {
		return PeerError(rank, q.textOf(rank, own.Failure))
	}
	call := q.textOf(0, own.Call)
	if rank, found := q.firstRank(own.Call != call); found {
		return array.Errorf(ErrMismatch, "rank 0 is at %s, but rank %d is at %s", call, rank, q.textOf(rank, own.Call))
	}

	// A route from one rank to another is numbered from·size + to. The digests at its ends cancel if they agree.
	rank, size := q.transport.Rank(), q.transport.Size()
	balances := make(map[int]uint64, len(own.Send)+len(own.Recv))
	for to, contents := range own.Send {
		balances[rank*size+to] += digest(rank, to, contents)
	}
	for from, contents := range own.Recv {
		balances[from*size+rank] -= digest(from, rank, contents)
	}
	route, found := q.firstNonzero(size*size, balances)
	if !found {
		return ErrMismatch
	}
	from, to := route/size, route%size
	return array.Errorf(ErrMismatch, "rank %d sends %s to rank %d, which expects %s from it",
		from, cmp.Or(q.textOf(from, own.Send[to]), "nothing"), to, cmp.Or(q.textOf(to, own.Recv[from]), "nothing"))
}

// firstRank returns the lowest rank on which a condition holds.
func (q *inquiry) firstRank(holds bool) (rank int, found bool) {
	votes := map[int]uint64{}
	if holds {
		votes[q.transport.Rank()] = 1
	}
	return q.firstNonzero(q.transport.Size(), votes)
}

// firstNonzero returns the lowest key below limit whose words, over all ranks, do not add up to 0. It bisects.
func (q *inquiry) firstNonzero(limit int, words map[int]uint64) (key int, found bool) {
	anyUpTo := func(last int) bool {
		var own uint64
		for key, word := range words {
			if key <= last {
				own += word
			}
		}
		return q.sum(own) != 0
	}
	if !anyUpTo(limit - 1) {
		return 0, false
	}
	return sort.Search(limit-1, anyUpTo), true
}

// textOf returns the text that the rank root passes.
func (q *inquiry) textOf(root int, own string) string {
	var send []Packet
	var length uint64
	if q.transport.Rank() == root {
		data := []byte(own)
		for peer := range q.transport.Size() {
			send = append(send, Packet{peer, data})
		}
		length = uint64(len(data))
	}
	text := make([]byte, q.sum(length))
	if q.err == nil {
		q.err = q.transport.Exchange(q.ctx, send, []Packet{{root, text}})
	}
	if q.err != nil {
		return ""
	}
	return string(text)
}

func (q *inquiry) sum(word uint64) (total uint64) {
	if q.err == nil {
		total, q.err = q.transport.Sum(q.ctx, word)
	}
	return total
}
