package collective

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"unsafe"

	"github.com/skiff/skiff/internal/compose/transfer"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/heap"
	"github.com/skiff/skiff/internal/runtime/engine"
)

// Message is an array, on the host or on the handle's device, that goes to or comes from one peer.
type Message struct {
	Peer  int
	Array array.Array
}

// Exchange sends and receives the messages. It reads all of send before it writes any of recv.
func (g *Group) Exchange(ctx context.Context, h *engine.Handle, call Call, send, recv []Message) error {
	return g.alone(ctx, func() error {
		var outgoing, incoming []Packet
		if call.Err == nil {
			outgoing, incoming, call.Err = g.stage(h, send, recv)
		}
		if err := g.agree(ctx, call, send, recv); err != nil {
			return err
		}
		if err := g.transport.Exchange(ctx, outgoing, incoming); err != nil {
			return g.abort(err)
		}
		for _, p := range outgoing {
			if p.Peer != g.Rank() {
				g.messages.Add(1)
				g.bytes.Add(int64(len(p.Data)))
			}
		}
		for i, m := range recv {
			if err := transfer.Copy(h, m.Array, hostArray(incoming[i].Data, m.Array)); err != nil {
				return err
			}
		}
		return nil
	})
}

// AllGather writes the x of each rank r to out[r].
func (g *Group) AllGather(ctx context.Context, h *engine.Handle, call Call, out, x array.Array) error {
	return g.alone(ctx, func() error {
		var own, all []Packet
		if call.Err = cmp.Or(call.Err, CheckResult(h, out, x, g.Size())); call.Err == nil {
			own, all, call.Err = g.stage(h, []Message{{Array: x}}, []Message{{Array: out}})
		}
		call.Terms = cmp.Or(call.Terms, "of "+Describe(x))
		if err := g.agree(ctx, call, nil, nil); err != nil {
			return err
		}
		if err := g.transport.AllGather(ctx, all[0].Data, own[0].Data); err != nil {
			return g.abort(err)
		}
		g.messages.Add(int64(g.Size() - 1))
		g.bytes.Add(int64(len(all[0].Data) - len(own[0].Data)))
		return transfer.Copy(h, out, hostArray(all[0].Data, out))
	})
}

// stage checks the messages, gives each a packet, and fills the outgoing ones.
func (g *Group) stage(h *engine.Handle, send, recv []Message) (outgoing, incoming []Packet, err error) {
	if err := cmp.Or(h.Check(), g.checkMessages(h, "sent to", send), g.checkMessages(h, "received from", recv), checkTargets(recv)); err != nil {
		return nil, nil, err
	}
	messages := slices.Concat(send, recv)
	words := 0
	for _, m := range messages {
		if words += wordsOf(m.Array); int64(words) > h.Device().Capacity()/wordSize { // strides of 0 make a small array large
			return nil, nil, array.Errorf(array.ErrMemory, "the messages are larger than the device's memory")
		}
	}
	if words > len(g.staging) {
		larger, err := heap.Make[uint64](words)
		if err != nil {
			return nil, nil, err
		}
		g.staging = larger
		g.stagingBytes.Store(int64(words) * wordSize)
	}
	packets, free := make([]Packet, len(messages)), g.staging
	for i, m := range messages {
		packets[i] = Packet{m.Peer, unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(free))), bytesOf(m.Array))}
		free = free[wordsOf(m.Array):]
	}
	for i, m := range send {
		if err := transfer.Copy(h, hostArray(packets[i].Data, m.Array), m.Array); err != nil {
			return nil, nil, err
		}
	}
	return packets[:len(send)], packets[len(send):], nil
}

func (g *Group) checkMessages(h *engine.Handle, direction string, messages []Message) error {
	seen := make(map[int]bool, len(messages))
	for _, m := range messages {
		role := fmt.Sprintf("the view %s rank %d", direction, m.Peer)
		switch {
		case m.Peer < 0 || m.Peer >= g.Size():
			return array.Errorf(array.ErrIndex, "%s: the ranks are 0 to %d", role, g.Size()-1)
		case seen[m.Peer]:
			return array.Errorf(array.ErrIndex, "two views are %s rank %d; one call moves one each way", direction, m.Peer)
		}
		seen[m.Peer] = true
		if err := reachable(h, role, m.Array); err != nil {
			return err
		}
	}
	return nil
}

// CheckResult returns the reason why a call cannot turn x into out, which has x's extents after any leading ones.
func CheckResult(h *engine.Handle, out, x array.Array, leading ...int) error {
	if err := cmp.Or(reachable(h, "x", x), reachable(h, "out", out)); err != nil {
		return err
	}
	if want := slices.Concat(leading, x.Extents()); !slices.Equal(out.Extents(), want) {
		return array.Errorf(array.ErrShape, "x is %s, so out must be %v, and is %s", x.Shape(), want, out.Shape())
	}
	return out.CheckWritable("out")
}

// reachable returns the reason why h cannot copy a, which may be on its device or on the host.
func reachable(h *engine.Handle, role string, a array.Array) error {
	if a.Space() == "" {
		return a.Check(role)
	}
	return h.Admit(role, &a)
}

func checkTargets(recv []Message) error {
	role := func(i int) string { return fmt.Sprintf("the view received from rank %d", recv[i].Peer) }
	targets := make([]*array.Array, len(recv))
	for i := range recv {
		targets[i] = &recv[i].Array
		if err := targets[i].CheckWritable(role(i)); err != nil {
			return err
		}
	}
	if i, j, found := array.FindOverlap(targets); found {
		return array.OverlapError(role(j), targets[j], role(i), targets[i])
	}
	return nil
}

func bytesOf(a array.Array) int { return a.Len() * a.Type.Size() }

func wordsOf(a array.Array) int { return (bytesOf(a) + wordSize - 1) / wordSize }

// hostArray views data as a row-major array with the type and extents of like.
func hostArray(data []byte, like array.Array) array.Array {
	layout, err := array.RowMajor(like.Type, like.Extents()...)
	return array.Array{Layout: layout, Data: array.Pointer{Host: unsafe.Pointer(unsafe.SliceData(data))}, Err: err}
}
