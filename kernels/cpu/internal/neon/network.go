package neon

import (
	"math"
	"math/bits"
	"slices"

	"github.com/skiff/skiff/kernels/cpu/internal/a64"
	"github.com/skiff/skiff/kernels/cpu/internal/radix"
)

// The general registers of the routines for sorting.
const sortData, sortCount, sortValues a64.X = 3, 4, 5

const (
	wordLanes = vectorBytes / 4
	// heldVectors is how many vectors a pass of the network keeps in registers.
	heldVectors = 16
	// These have the lanes whose number has bit 0, and bit 1.
	oddLanes, upperLanes a64.V = 30, 31
)

// network emits a bitonic sort of 32-bit words. Each step orders word i with word i xor m, for a mask m of its own.
//
// The words are numbered down the vectors first: of 16 words, lane 1 of vector 2 is word 6. So all but three steps
// compare whole vectors, at one instruction for each. A transposition at the end puts the words in order.
type network struct {
	a64.Assembler
	vectors int
	held    map[int]a64.V // by the number of a vector
	spare   []a64.V
}

// SortingNetwork implements radix.Generator.
func (Target) SortingNetwork() (*radix.Network, error) { return radix.LoadNetwork(NetworkCode(), nil) }

// NetworkCode returns the code that radix.LoadNetwork takes.
func NetworkCode() []byte {
	n := network{held: map[int]a64.V{}}
	for r := range oddLanes {
		n.spare = append(n.spare, r)
	}
	haveWords := n.NewLabel()
	n.Load(sortData, 8, false, a64.At(operands, 0))
	n.Load(sortValues, 8, false, a64.At(operands, 8))
	n.Load(sortCount, 8, false, word(0))
	n.JumpIfZero(sortValues, haveWords)
	makeWords(&n.Assembler)
	n.Bind(haveWords)
	n.Constant(oddLanes, math.MaxUint32<<32, math.MaxUint32<<32)
	n.Constant(upperLanes, 0, math.MaxUint64)
	for length := 16; length <= radix.NetworkLength; length *= 2 {
		longer := n.NewLabel()
		n.ScalarImm(a64.SUBS, a64.Zero, sortCount, int64(length))
		n.Jump(a64.Greater, longer)
		n.vectors = length / wordLanes
		n.sort(bitonicSteps(length), true)
		n.Ret()
		n.Bind(longer)
	}
	n.Ret()
	return n.Code()
}

// bitonicSteps lists the masks. Each merge compares a run with its mirror image, and then halves the distance.
func bitonicSteps(length int) (masks []int) {
	for run := 2; run <= length; run *= 2 {
		masks = append(masks, run-1)
		for distance := run / 4; distance > 0; distance /= 2 {
			masks = append(masks, distance)
		}
	}
	return masks
}

// sort emits some steps. As many of the last as it can make one pass over the words: the vectors that those
// bring together fall into groups, each of which fits the registers.
func (n *network) sort(steps []int, last bool) {
	group, first := []int{0}, len(steps) // the group of vector v is v xor each of these
	for ; first > 0; first-- {
		if m := steps[first-1] % n.vectors; !slices.Contains(group, m) {
			if len(group) == heldVectors {
				n.sort(steps[:first], false)
				break
			}
			group = append(group, xorEach(group, m)...)
		}
	}
	for v := range n.vectors {
		if members := xorEach(group, v); v == slices.Min(members) {
			n.pass(members, steps[first:], last)
		}
	}
}

func xorEach(numbers []int, m int) []int {
	numbers = slices.Clone(numbers)
	for i := range numbers {
		numbers[i] ^= m
	}
	return numbers
}

// pass loads a group of vectors, takes it through some steps, and stores it.
func (n *network) pass(members, steps []int, transposes bool) {
	// A vector lies where the transposition of it and its three neighbours will go.
	place := func(v int) a64.Address {
		return a64.At(sortData, (v%wordLanes*n.vectors/wordLanes+v/wordLanes)*vectorBytes)
	}
	for _, v := range members {
		n.held[v] = n.take()
		n.LoadVector(n.held[v], vectorBytes, place(v))
	}
	for _, m := range steps {
		for _, v := range members {
			switch partner := v ^ m%n.vectors; {
			case partner < v:
			case m < n.vectors:
				n.combine(a64.UMIN, a64.UMAX, a64.S4, v, partner)
			default:
				n.compareLanes(v, partner, m/n.vectors)
			}
		}
	}
	for _, v := range members {
		if transposes && v%wordLanes == 0 {
			n.combine(a64.TRN1, a64.TRN2, a64.S4, v, v+1)
			n.combine(a64.TRN1, a64.TRN2, a64.S4, v+2, v+3)
			n.combine(a64.TRN1, a64.TRN2, a64.D2, v, v+2)
			n.combine(a64.TRN1, a64.TRN2, a64.D2, v+1, v+3)
		}
	}
	for _, v := range members {
		n.StoreVector(n.held[v], vectorBytes, place(v))
		n.spare = append(n.spare, n.held[v])
	}
}

func (n *network) take() a64.V {
	r := n.spare[0]
	n.spare = n.spare[1:]
	return r
}

// combine replaces two vectors by the results of two instructions on both.
func (n *network) combine(first, second a64.VectorOp, s a64.Shape, v, w int) {
	x, y := n.held[v], n.held[w]
	n.held[v] = n.take()
	n.Vector(first, s, n.held[v], x, y)
	n.Vector(second, s, y, x, y)
	n.spare = append(n.spare, x)
}

// compareLanes orders lane i of vector v with lane i xor m of vector w, which may be the same. m is 1 or 3.
func (n *network) compareLanes(v, w, m int) {
	x, facing, swaps := n.held[v], n.take(), n.take()
	shuffle := func(dst, src a64.V) {
		if n.Unary(a64.REV64, a64.S4, dst, src); m == 3 {
			n.Extract(dst, dst, dst, vectorBytes/2)
		}
	}
	shuffle(facing, n.held[w])
	n.Vector(a64.CMHI, a64.S4, swaps, x, facing)
	n.Vector(a64.EOR, a64.B16, swaps, swaps, oddLanes+a64.V(bits.Len(uint(m))-1)) // the later lanes want the greater word
	if v == w {
		n.Vector(a64.BIT, a64.B16, x, facing, swaps)
	} else {
		n.MovVector(n.held[w], x)
		n.Vector(a64.BIT, a64.B16, x, facing, swaps)
		n.Vector(a64.BIT, a64.B16, facing, n.held[w], swaps)
		shuffle(n.held[w], facing)
	}
	n.spare = append(n.spare, facing, swaps)
}
