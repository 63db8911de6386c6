package portable

import (
	"unsafe"

	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/core/dtype"
)

// longRun is the length from which a run repays a call, or the setting up of an unrolled loop.
const longRun = 12

// mover loads and stores bits, extending or truncating them on the way.
type mover struct{ load, store transfer }

func moverFor(from, to dtype.Type) mover {
	switch from {
	case dtype.Int8:
		return moverFrom[int8](to)
	case dtype.Int16:
		return moverFrom[int16](to)
	case dtype.Int32:
		return moverFrom[int32](to)
	case dtype.Uint8, dtype.Bool:
		return moverFrom[uint8](to)
	case dtype.Uint16:
		return moverFrom[uint16](to)
	case dtype.Uint32, dtype.Float32:
		return moverFrom[uint32](to)
	}
	return moverFrom[uint64](to)
}

func moverFrom[From constraints.Integer](to dtype.Type) mover {
	switch sizeOf(to) {
	case 1:
		return mover{load[From, uint8], store[From, uint8]}
	case 2:
		return mover{load[From, uint16], store[From, uint16]}
	case 4:
		return mover{load[From, uint32], store[From, uint32]}
	}
	return mover{load[From, uint64], store[From, uint64]}
}

func load[From, To constraints.Integer](tile unsafe.Pointer, at places) {
	lane := int64(0)
	for k, length := range at.lengths() {
		first, end := at.offset[k], lane+int64(length)
		switch {
		case at.index != nil:
			for ; lane+4 <= end; lane += 4 {
				dst, index := four[To](tile, lane), four[int64](at.index, lane)
				dst[0], dst[1] = To(*element[From](at.operand, first+index[0])), To(*element[From](at.operand, first+index[1]))
				dst[2], dst[3] = To(*element[From](at.operand, first+index[2])), To(*element[From](at.operand, first+index[3]))
			}
			for ; lane < end; lane++ {
				*element[To](tile, lane) = To(*element[From](at.operand, first+*element[int64](at.index, lane)))
			}
		case length < longRun:
			for ; lane < end; lane, first = lane+1, first+at.stride {
				*element[To](tile, lane) = To(*element[From](at.operand, first))
			}
		default:
			move(element[To](tile, lane), element[From](at.operand, first), 1, at.stride, int64(length))
			lane = end
		}
	}
}

func store[From, To constraints.Integer](tile unsafe.Pointer, at places) {
	lane := int64(0)
	for k, length := range at.lengths() {
		first, end := at.offset[k], lane+int64(length)
		switch {
		case at.index != nil:
			for ; lane < end; lane++ {
				*element[To](at.operand, first+*element[int64](at.index, lane)) = To(*element[From](tile, lane))
			}
		case length < longRun:
			for ; lane < end; lane, first = lane+1, first+at.stride {
				*element[To](at.operand, first) = To(*element[From](tile, lane))
			}
		default:
			move(element[To](at.operand, first), element[From](tile, lane), at.stride, 1, int64(length))
			lane = end
		}
	}
}

// move converts n elements, in order.
func move[From, To constraints.Integer](dst *To, src *From, dstStride, srcStride, n int64) {
	to, from := unsafe.Pointer(dst), unsafe.Pointer(src)
	switch {
	case dstStride == 1 && srcStride == 0:
		fill(lanes[To](to, int(n)), To(*src))
	case dstStride == 1 && srcStride == 1 && unsafe.Sizeof(*dst) == unsafe.Sizeof(*src):
		copy(lanes[To](to, int(n)), lanes[To](from, int(n)))
	case dstStride == 1 && srcStride == 1:
		convert[From, To](tiles{dst: to, x: from}, int(n))
	default:
		stepThrough[From, To](to, from, dstStride, srcStride, n)
	}
}

// stepThrough is move for any strides. It leaves the last elements to a plain loop, so that no pointer passes the end.
func stepThrough[From, To constraints.Integer](to, from unsafe.Pointer, dstStride, srcStride, n int64) {
	dstStep, srcStep := dstStride*int64(unsafe.Sizeof(To(0))), srcStride*int64(unsafe.Sizeof(From(0)))
	for ; n > 2; n -= 2 {
		*(*To)(to), *(*To)(unsafe.Add(to, dstStep)) = To(*(*From)(from)), To(*(*From)(unsafe.Add(from, srcStep)))
		to, from = unsafe.Add(to, 2*dstStep), unsafe.Add(from, 2*srcStep)
	}
	for i := range n {
		*element[To](to, i*dstStride) = To(*element[From](from, i*srcStride))
	}
}

// fill sets some elements, and then doubles them, as copy moves whole vectors.
func fill[T any](dst []T, v T) {
	const some = 32
	done := 0
	for ; done+4 <= min(len(dst), some); done += 4 {
		group := four[T](unsafe.Pointer(unsafe.SliceData(dst)), int64(done))
		group[0], group[1], group[2], group[3] = v, v, v, v
	}
	for ; done < min(len(dst), some); done++ {
		dst[done] = v
	}
	for ; done < len(dst); done *= 2 {
		copy(dst[done:], dst[:done])
	}
}

func element[T any](operand unsafe.Pointer, offset int64) *T {
	return (*T)(unsafe.Add(operand, offset*int64(unsafe.Sizeof(*new(T)))))
}

func copyBytes(dst, src unsafe.Pointer, n int) { copy(lanes[byte](dst, n), lanes[byte](src, n)) }
