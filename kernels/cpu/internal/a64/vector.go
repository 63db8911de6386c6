package a64

// Shape is the size and the number of the lanes of a vector. One of 8 bytes clears the upper half of its result.
type Shape uint8

// The shapes, such as S4 for four lanes of 32 bits.
const (
	B8 Shape = iota
	B16
	H4
	H8
	S2
	S4
	_
	D2
)

// Whole returns the shape of 16 bytes with lanes of some size.
func Whole(laneBytes int) Shape { return Shape(2*log2(laneBytes) + 1) }

// Half returns the shape of 8 bytes with lanes of some size.
func Half(laneBytes int) Shape { return Shape(2 * log2(laneBytes)) }

func (s Shape) log() uint32  { return uint32(s >> 1) }
func (s Shape) full() uint32 { return uint32(s&1) << 30 }
func (s Shape) bits() uint32 { return 8 << s.log() }

// Vector sets d = n op m, or what else the instruction does with those three.
func (a *Assembler) Vector(op VectorOp, s Shape, d, n, m V) {
	form := vectorForms[op]
	var size uint32
	switch form.sizing {
	case integers:
		size = s.log() << 22
	case floats:
		size = (s.log() - 2) << 22
	case narrowFloats:
		size = (s.log() - 1) << 22
	case leftShift:
		size = (s.bits() + uint32(m)) << 16
		m = 0
	case rightShift:
		size = (2*s.bits() - uint32(m)) << 16
		m = 0
	}
	a.emit(form.bits | s.full() | size | registers(d, n, m))
}

// Unary sets d = op n. Where the two differ in the size of their lanes, s is the shape with the narrow ones.
func (a *Assembler) Unary(op VectorOp, s Shape, d, n V) { a.Vector(op, s, d, n, 0) }

// Shift shifts each lane by a count below its width.
func (a *Assembler) Shift(op VectorOp, s Shape, d, n V, count int) {
	if count == 0 { // which has no encoding to the right
		a.MovVector(d, n)
		return
	}
	a.Vector(op, s, d, n, V(count))
}

// MovVector copies a register, unless it is the same.
func (a *Assembler) MovVector(d, n V) {
	if d != n {
		a.Vector(VORR, B16, d, n, n)
	}
}

// Clear sets d to 0.
func (a *Assembler) Clear(d V) { a.emit(0x6F00E400 | uint32(d)) }

// Constant sets the two halves of d.
func (a *Assembler) Constant(d V, low, high uint64) {
	a.MovImm(Temp, low)
	a.ToVector(d, 8, Temp)
	a.MovImm(Temp, high)
	a.SetLane(d, 8, 1, Temp)
}

// Extract sets d to the bytes of n from first on, followed by those of m.
func (a *Assembler) Extract(d, n, m V, first int) {
	a.emit(0x6E000000 | uint32(first)<<11 | registers(d, n, m))
}

// laneField names a lane of some bytes.
func laneField(bytes, lane int) uint32 { return uint32((2*lane+1)*bytes) << 16 }

// Splat copies a lane of n into every lane.
func (a *Assembler) Splat(s Shape, d, n V, lane int) {
	a.emit(0x0E000400 | s.full() | laneField(1<<s.log(), lane) | registers(d, n, V(0)))
}

// ToVector copies the low 4 or 8 bytes of x, and clears the rest of d.
func (a *Assembler) ToVector(d V, bytes int, x X) {
	a.emit([...]uint32{4: 0x1E270000, 8: 0x9E670000}[bytes] | registers(d, x, X(0)))
}

// SetLane copies x into one lane, and keeps the others.
func (a *Assembler) SetLane(d V, bytes, lane int, x X) {
	a.emit(0x4E001C00 | laneField(bytes, lane) | registers(d, x, X(0)))
}

// CopyLane copies the first lane of n into one lane of d, and keeps the others.
func (a *Assembler) CopyLane(d V, bytes, lane int, n V) {
	a.emit(0x6E000400 | laneField(bytes, lane) | registers(d, n, V(0)))
}

// FromLane copies one lane of 4 or 8 bytes, and extends it.
func (a *Assembler) FromLane(d X, signed bool, n V, bytes, lane int) {
	op := uint32(0x0E003C00)
	switch {
	case bytes == 8:
		op = 0x4E003C00
	case signed:
		op = 0x4E002C00
	}
	a.emit(op | laneField(bytes, lane) | registers(d, n, V(0)))
}
