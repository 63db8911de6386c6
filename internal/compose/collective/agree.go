package collective

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"

	"github.com/skiff/skiff/internal/core/array"
)

const wordSize = 8

// Call is what one rank brings to a collective call.
type Call struct {
	Name  string // of the operator
	Terms string // whatever else must be equal on all ranks, as a clause
	// Err is why this rank cannot take part. The call returns it, and fails on the other ranks too.
	Err error
}

// Describe gives the type and extents of a, as in "float32 [2708 8]".
func Describe(a array.Array) string { return a.Type.String() + " " + a.Shape() }

// statement is one rank's account of a call.
type statement struct {
	Call       string
	Failure    string
	Send, Recv map[int]string // what goes to, or comes from, each peer
}

// agree adds up a digest of each rank's call, plus one of each message sent, minus one of each message expected.
// If all is well the messages cancel. That costs one word, however many ranks and messages there are.
func (g *Group) agree(ctx context.Context, call Call, send, recv []Message) error {
	own := statement{Call: call.Name}
	if call.Terms != "" {
		own.Call += " " + call.Terms
	}
	if call.Err != nil {
		own.Failure = call.Name + ": " + call.Err.Error()
	} else {
		own.Send, own.Recv = describeAll(send), describeAll(recv)
	}
	common := digest(0, 0, own.Call+own.Failure)
	word := common
	for to, contents := range own.Send {
		word += digest(g.Rank(), to, contents)
	}
	for from, contents := range own.Recv {
		word -= digest(from, g.Rank(), contents)
	}
	if g.Size() > 1 {
		g.bytes.Add(wordSize)
	}
	total, err := g.transport.Sum(ctx, word)
	if g.abort(err) == nil && total != common*uint64(g.Size()) {
		err = g.diagnose(ctx, own)
	}
	if call.Err != nil {
		return call.Err
	}
	return err
}

func describeAll(messages []Message) map[int]string {
	contents := make(map[int]string, len(messages))
	for _, m := range messages {
		contents[m.Peer] = Describe(m.Array)
	}
	return contents
}

// digest is a cryptographic hash because sums of a weaker one cancel by accident on inputs this regular.
func digest(from, to int, text string) uint64 {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %d %s", from, to, text))
	return binary.LittleEndian.Uint64(sum[:])
}
