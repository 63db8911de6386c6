package a64

// Address is Base + Index·Scale + Offset. Scale is a power of two, or 0 if there is no index.
type Address struct {
	Base, Index X
	Scale       int
	Offset      int64
}

// At returns an address without an index.
func At(base X, offset int) Address { return Address{Base: base, Offset: int64(offset)} }

// Indexed returns base + index, in bytes.
func Indexed(base, index X) Address { return Address{Base: base, Index: index, Scale: 1} }

// Plus returns the address some bytes further on.
func (at Address) Plus(bytes int) Address {
	at.Offset += int64(bytes)
	return at
}

// The kinds of access, but for their size.
const (
	store       = 0x38000000
	load        = store | 1<<22
	loadSigned  = store | 2<<22
	ofVector    = 1 << 26
	wholeVector = 2 << 22
)

// Load reads an integer of some bytes, and extends it.
func (a *Assembler) Load(d X, bytes int, signed bool, at Address) {
	if signed && bytes < 8 {
		a.access(loadSigned, bytes, uint8(d), at)
	} else {
		a.access(load, bytes, uint8(d), at)
	}
}

// Store writes the low bytes of x.
func (a *Assembler) Store(x X, bytes int, at Address) { a.access(store, bytes, uint8(x), at) }

// LoadVector reads a power of two of bytes, and clears the rest of d.
func (a *Assembler) LoadVector(d V, bytes int, at Address) {
	a.access(load|ofVector, bytes, uint8(d), at)
}

// StoreVector writes the first bytes of v.
func (a *Assembler) StoreVector(v V, bytes int, at Address) {
	a.access(store|ofVector, bytes, uint8(v), at)
}

// Prefetch asks for a line, to be kept in the first or the second level of the cache.
func (a *Assembler) Prefetch(level int, at Address) { a.access(loadSigned, 8, uint8(2*(level-1)), at) }

// LoadSplat reads one element into every lane.
func (a *Assembler) LoadSplat(s Shape, d V, at Address) {
	a.emit(0x0D40C000 | s.full() | s.log()<<10 | registers(d, a.pointer(at), X(0)))
}

// StoreLane writes one element of some bytes.
func (a *Assembler) StoreLane(v V, bytes, lane int, at Address) {
	kind, first := [...]uint32{1: 0, 2: 0x4000, 4: 0x8000, 8: 0x8400}[bytes], uint32(lane*bytes)
	a.emit(0x0D000000 | kind | first>>3<<30 | first&7<<10 | registers(v, a.pointer(at), X(0)))
}

// Lea sets d to an address.
func (a *Assembler) Lea(d X, at Address) {
	switch {
	case at.Scale == 0 && at.Offset == 0:
		a.Mov(d, at.Base)
	case at.Scale == 0:
		a.ScalarImm(ADD, d, at.Base, at.Offset)
	case at.Offset == 0:
		a.AddScaled(d, at.Base, at.Index, at.Scale)
	default:
		a.ScalarImm(ADD, Temp, at.Base, at.Offset)
		a.AddScaled(d, Temp, at.Index, at.Scale)
	}
}

// pointer returns a register that holds an address.
func (a *Assembler) pointer(at Address) X {
	if at.Scale == 0 && at.Offset == 0 {
		return at.Base
	}
	a.Lea(Temp, at)
	return Temp
}

// access takes an offset in units of the access, a short one in bytes, or an index, but never two of those.
func (a *Assembler) access(op uint32, bytes int, register uint8, at Address) {
	const inUnits, byIndex, scaled = 1 << 24, 0x206800, 1 << 12
	if op |= log2(bytes)&3<<30 | uint32(register); bytes == 16 {
		op |= wholeVector
	}
	units := at.Offset / int64(bytes)
	whole := units*int64(bytes) == at.Offset && 0 <= units && units < 1<<12
	switch {
	case !whole && (at.Offset < -256 || at.Offset > 255):
		a.emit(op | inUnits | uint32(a.pointer(at))<<5)
		return
	case at.Offset == 0 && (at.Scale == 1 || at.Scale == bytes):
		if at.Scale > 1 {
			op |= scaled
		}
		a.emit(op | byIndex | registers(X(0), at.Base, at.Index))
		return
	}
	base := uint32(a.pointer(at.Plus(-int(at.Offset)))) << 5
	if whole {
		a.emit(op | inUnits | uint32(units)<<10 | base)
	} else {
		a.emit(op | uint32(at.Offset&511)<<12 | base)
	}
}
