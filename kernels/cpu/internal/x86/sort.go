package x86

import (
	"math/bits"
	"unsafe"

	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/kernels/cpu/internal/asm"
	"github.com/skiff/skiff/kernels/cpu/internal/radix"
)

// The general registers of the routines for sorting. The first three arrive from the caller.
const (
	sortOperands, sortWords, sortLanes = asm.RDI, asm.RSI, asm.RDX

	sortData, sortCount, sortValues = asm.RAX, asm.RCX, asm.R8
)

// laneTable holds, for each m below 16, the number of each lane xor m.
var laneTable = func() (table [16][16]uint32) {
	for m := range table {
		for lane := range table[m] {
			table[m][lane] = uint32(lane ^ m)
		}
	}
	return table
}()

// vectorCode emits instructions on whole vectors.
type vectorCode struct {
	asm.Assembler
	target
}

func (c *vectorCode) op(op asm.VectorOp, dst, src asm.Reg, rm asm.Operand, imm ...uint8) {
	c.Vector(asm.Inst{Op: op, Size: c.VectorBytes(), Reg: dst, Src: src, RM: rm, Imm: append(imm, 0)[0]})
}

func (c *vectorCode) finish() {
	c.VZeroUpper()
	c.Ret()
}

// network emits a bitonic sort of 32-bit words. Each merge first compares word i with its mirror image in the run,
// and then with word i xor d for each smaller power of two d, so the lesser word always goes to the lower place.
type network struct {
	vectorCode
	lanes   int
	held    []asm.Reg // the vectors that are in registers
	spare   []asm.Reg
	indices map[int]asm.Reg // for the partners that no shuffle by a constant reaches
}

// SortingNetwork implements radix.Generator.
func (t target) SortingNetwork() (*radix.Network, error) {
	n := network{vectorCode: vectorCode{t.assembler(), t}, lanes: t.VectorBytes() / 4, indices: map[int]asm.Reg{}}
	for r := range asm.Reg(2 * n.lanes) {
		n.spare = append(n.spare, r)
	}
	n.Scalar(asm.MOV, sortData, asm.At(sortOperands, 0))
	n.Scalar(asm.MOV, sortCount, asm.At(sortWords, 0))
	haveWords := n.NewLabel()
	n.Scalar(asm.MOV, sortValues, asm.At(sortOperands, 8))
	n.Scalar(asm.TEST, sortValues, asm.R(sortValues))
	n.Jump(asm.Equal, haveWords)
	makeWords(&n.Assembler)
	n.Bind(haveWords)
	for distance := 4; distance < n.lanes; distance *= 2 {
		for _, m := range []int{distance, 2*distance - 1} {
			n.indices[m] = n.take()
			n.op(asm.VMOVUPS, n.indices[m], 0, asm.At(sortLanes, int32(64*m)))
		}
	}
	for bit := 0; t.avx512 && 1<<bit < n.lanes; bit++ { // the mask k(1+bit) has the lanes with that bit
		n.op(asm.VPSLLD_IMM, 0, n.spare[0], asm.At(sortLanes, 0), uint8(31-bit))
		n.op(asm.VPMOVD2M, asm.Reg(1+bit), 0, asm.R(n.spare[0]))
	}
	for length := 16; length <= radix.NetworkLength; length *= 2 {
		longer := n.NewLabel()
		n.ScalarImm(asm.CMP, asm.R(sortCount), int32(length))
		n.Jump(asm.Greater, longer)
		n.sort(length / n.lanes)
		n.finish()
		n.Bind(longer)
	}
	n.finish()
	return radix.LoadNetwork(n.Code(), (*uint64)(unsafe.Pointer(&laneTable)))
}

func (n *network) take() asm.Reg {
	r := n.spare[0]
	n.spare = n.spare[1:]
	return r
}

// holding runs body with count vectors in registers, which lie step apart from first on.
func (n *network) holding(first, step, count int, body func()) {
	place := func(i int) asm.Operand { return asm.At(sortData, int32((first+i*step)*n.VectorBytes())) }
	n.held = nil
	for i := range count {
		n.held = append(n.held, n.take())
		n.op(asm.VMOVUPS, n.held[i], 0, place(i))
	}
	body()
	for i, r := range n.held {
		n.op(asm.VMOVUPS_STORE, r, 0, place(i))
	}
	n.spare = append(n.spare, n.held...)
}

// sort works on as many vectors at a time as a vector has lanes, which takes half of the registers.
func (n *network) sort(vectors int) {
	group := min(vectors, n.lanes)
	for first := 0; first < vectors; first += group {
		n.holding(first, 1, group, func() {
			for run := 2; run <= group*n.lanes; run *= 2 {
				n.compare(run - 1)
				n.descend(run / 4)
			}
		})
	}
	for run := 2 * group; run <= vectors; run *= 2 {
		for distance := run / 2; distance >= group; distance /= 2 {
			for v := range vectors {
				switch {
				case v&distance != 0:
				case distance == run/2:
					n.holding(v, (v^(run-1))-v, 2, func() { n.compare(2*n.lanes - 1) })
				default:
					n.holding(v, distance, 2, func() { n.compare(n.lanes) })
				}
			}
		}
		for first := 0; first < vectors; first += group {
			n.holding(first, 1, group, func() { n.descend(group * n.lanes / 2) })
		}
	}
}

func (n *network) descend(distance int) {
	for ; distance > 0; distance /= 2 {
		n.compare(distance)
	}
}

// compare orders each held word i with word i xor m. Across vectors, it leaves the upper one mirrored if m mirrors
// the lanes. The steps that follow sort it all the same.
func (n *network) compare(m int) {
	for v, a := range n.held {
		switch partner := v ^ (m / n.lanes); {
		case partner == v:
			n.compareLanes(a, m)
		case partner > v:
			b, least := n.held[partner], n.take()
			if m%n.lanes != 0 {
				n.shuffle(b, b, m%n.lanes)
			}
			n.op(asm.VPMINUD, least, a, asm.R(b))
			if n.avx512 {
				n.op(asm.VPTERNLOGD, b, a, asm.R(least), xorOfThree)
			} else {
				n.op(asm.VPMAXUD, b, a, asm.R(b))
			}
			n.held[v], n.spare = least, append(n.spare, a)
		}
	}
}

// xorOfThree gives the greater of two words from both and the lesser, on more ports than a maximum has.
const xorOfThree = 0x96

func (n *network) compareLanes(a asm.Reg, m int) {
	partner, least, bit := n.take(), n.take(), bits.Len(uint(m))-1
	n.shuffle(partner, a, m)
	n.op(asm.VPMINUD, least, a, asm.R(partner))
	if n.avx512 {
		n.Vector(asm.Inst{Op: asm.VPTERNLOGD, Size: 64, Reg: least, Src: a, RM: asm.R(partner), Imm: xorOfThree, Mask: asm.Reg(1 + bit)})
	} else {
		n.op(asm.VPMAXUD, partner, a, asm.R(partner))
		n.op(asm.VPBLENDD, least, least, asm.R(partner), [...]uint8{0xAA, 0xCC, 0xF0}[bit])
	}
	for v := range n.held {
		if n.held[v] == a {
			n.held[v] = least
		}
	}
	n.spare = append(n.spare, partner, a)
}

// shuffle moves lane i xor m to lane i.
func (n *network) shuffle(dst, src asm.Reg, m int) {
	if m < 4 {
		n.op(asm.VPSHUFD, dst, 0, asm.R(src), uint8(0b11_10_01_00^(m*0b01_01_01_01)))
	} else {
		n.op(asm.VPERMPS, dst, n.indices[m], asm.R(src))
	}
}

// prefetchFiltered asks for a later line. Into the first-level cache that is so early that memory has work while the marked
// values are looked at. Into the second it is close by, or with narrow vectors not at all: more puts off Zen 4's own prefetcher.
func (c *vectorCode) prefetchFiltered(offset int) {
	ahead := func(kilobytes int) asm.Operand { return asm.At(sortData, int32(kilobytes<<10+offset)) }
	if prefetchesNear {
		c.Prefetch(ahead(12))
	} else if c.avx512 {
		c.PrefetchL2(ahead(2))
	}
}

// SortingFilter implements radix.Generator.
func (t target) SortingFilter(element dtype.Type, descending bool) (radix.Filter, error) {
	const (
		masks, mask, part          = asm.R8, asm.R9, asm.R10
		threshold, signs, compared = asm.Reg(0), asm.Reg(1), asm.Reg(2)
		less                       = 1 // as a comparison's immediate
	)
	c, size := vectorCode{t.assembler(), t}, element.Size()
	pick := func(narrow, wide asm.VectorOp) asm.VectorOp { return [...]asm.VectorOp{narrow, wide}[size/8] }
	makeSigned := func(r asm.Reg) { // AVX2 compares only signed integers
		if element.IsUnsigned() {
			c.op(asm.VXORPS, r, r, asm.R(signs))
		}
	}
	c.Scalar(asm.MOV, sortData, asm.At(sortOperands, 0))
	c.Scalar(asm.MOV, masks, asm.At(sortOperands, 8))
	c.Scalar(asm.MOV, part, asm.At(sortOperands, 16))
	c.Scalar(asm.MOV, sortCount, asm.At(sortWords, 0))
	c.op(gemmOps[size].broadcast, threshold, 0, asm.At(part, 0))
	c.op(gemmOps[size].broadcast, signs, 0, asm.At(sortWords, 8))
	makeSigned(threshold)

	next := c.NewLabel()
	c.Bind(next)
	c.MovImm(mask, 0)
	for first := 0; first < 64; first += c.VectorBytes() / size {
		if first*size%lineBytes == 0 {
			c.prefetchFiltered(first * size)
		}
		c.op(asm.VMOVUPS, compared, 0, asm.At(sortData, int32(first*size)))
		makeSigned(compared)
		low, high := compared, threshold
		if descending {
			low, high = high, low
		}
		switch {
		case t.avx512 && element.IsFloat():
			c.op(pick(asm.VCMPPS_K, asm.VCMPPD_K), compared, low, asm.R(high), less)
		case t.avx512:
			c.op(pick(asm.VPCMPD_K, asm.VPCMPQ_K), compared, low, asm.R(high), less)
		case element.IsFloat():
			c.op(pick(asm.VCMPPS, asm.VCMPPD), compared, low, asm.R(high), less)
		default:
			c.op(pick(asm.VPCMPGTD, asm.VPCMPGTQ), compared, high, asm.R(low))
		}
		if t.avx512 {
			c.MaskBits(part, compared)
		} else {
			c.SignBits(part, compared, size)
		}
		c.ScalarImm(asm.SHL, asm.R(part), int32(first))
		c.Scalar(asm.OR, mask, asm.R(part))
	}
	c.Scalar(asm.STORE, mask, asm.At(masks, 0))
	c.ScalarImm(asm.ADD, asm.R(masks), 8)
	c.ScalarImm(asm.ADD, asm.R(sortData), int32(64*size))
	c.ScalarImm(asm.SUB, asm.R(sortCount), 1)
	c.Jump(asm.NotEqual, next)
	c.finish()
	return radix.LoadFilter(c.Code(), element)
}
