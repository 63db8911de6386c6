// Package transfer copies arrays between layouts, and between the host and a device.
//
// It may import internal/compose, internal/compiler and the layers below them.
package transfer

import (
	"cmp"
	"unsafe"

	"github.com/skiff/skiff/internal/compiler/plan"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/heap"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/internal/runtime/engine"
)

// Copy writes src to dst, each of which is on the host or on h's device. It is done with host memory on return.
func Copy(h *engine.Handle, dst, src array.Array) error {
	if err := check(h, &dst, &src); err != nil {
		return err
	}
	toHost, fromHost := dst.Space() == "", src.Space() == ""
	if h.Space() == "" || !toHost && !fromHost {
		return plan.Assign(h, dst, ir.Leaf(src, 0))
	}
	s := engine.Scratch{Handle: h}
	defer s.Release()
	if err := cmp.Or(hold(&s, "the destination", &dst), hold(&s, "the source", &src)); err != nil {
		return err
	}
	switch {
	case !toHost:
		return upload(&s, dst, src)
	case !fromHost:
		return download(&s, dst, src)
	case array.Overlaps(&dst, &src) && !dst.Same(&src):
		return array.OverlapError("the destination", &dst, "the source", &src)
	}
	copyOnHost(dst, src)
	return nil
}

// hold gives a, which is on the host or should be on the device, the address that a stream takes.
func hold(s *engine.Scratch, role string, a *array.Array) (err error) {
	if a.Space() != "" {
		err = s.Handle.Admit(role, a)
	}
	if err == nil {
		a.Data, err = s.Hold(role, a)
	}
	return err
}

func check(h *engine.Handle, dst, src *array.Array) error {
	if err := h.Check(); err != nil {
		return err
	}
	if err := src.Check("the source"); err != nil {
		return err
	}
	if err := dst.Check("the destination"); err != nil {
		return err
	}
	if dst.Rank != src.Rank || dst.Extent != src.Extent {
		return array.Errorf(array.ErrShape, "the destination is %s but the source is %s; they must agree", dst.Shape(), src.Shape())
	}
	return dst.CheckWritable("the destination")
}

// Read waits for a, whose elements are of type T, and returns them in row-major order.
func Read[T dtype.Number](h *engine.Handle, a array.Array) ([]T, error) {
	if err := h.Check(); err != nil {
		return nil, err
	}
	if err := a.Check("the source"); err != nil {
		return nil, err
	}
	if int64(a.Len()*a.Type.Size()) > h.Device().Capacity() { // strides of 0 make a small array large
		return nil, array.Errorf(array.ErrMemory, "a copy of %s is larger than the device's memory", a.Shape())
	}
	elements, err := heap.Make[T](a.Len())
	if err != nil {
		return nil, err
	}
	if h.OnHost() && a.Space() == "" && a.IsRowMajor() && len(elements) <= fewElements {
		return readFew(h, elements, &a)
	}
	if err := Copy(h, packedAt(unsafe.Pointer(unsafe.SliceData(elements)), &a), a); err != nil {
		return nil, err
	}
	return elements, nil
}

// fewElements are copied sooner than a kernel is launched for them.
const fewElements = 4096

// readFew is Read for a row-major array on the host.
func readFew[T dtype.Number](h *engine.Handle, elements []T, a *array.Array) (_ []T, err error) {
	s, flat := engine.Scratch{Handle: h}, a.Flat()
	defer s.Release()
	if flat.Data, err = s.Hold("the source", a); err != nil {
		return nil, err
	}
	copy(elements, array.Elements[T](flat))
	return elements, nil
}

// Resident returns a if kernels can read it, and otherwise a temporary copy on the device.
func Resident(s *engine.Scratch, a array.Array) (array.Array, error) {
	if a.Space() == s.Handle.Space() {
		return a, nil
	}
	resident := s.New(a.Type, a.Extents()...)
	return resident, Copy(s.Handle, resident, a)
}

func upload(s *engine.Scratch, dst, src array.Array) error {
	if dst.Len() == 0 {
		return nil
	}
	if !dst.IsRowMajor() {
		packed, err := Resident(s, src)
		if err != nil {
			return err
		}
		return Copy(s.Handle, dst, packed)
	}
	if !src.IsRowMajor() {
		packed, err := newPacked(&src)
		if err != nil {
			return err
		}
		copyOnHost(packed, src)
		src = packed
	}
	return s.Handle.Stream().Upload(dst.Data, bytesOf(&src))
}

func download(s *engine.Scratch, dst, src array.Array) error {
	if src.Len() == 0 {
		return s.Handle.Stream().Sync()
	}
	if !src.IsRowMajor() {
		packed := s.New(src.Type, src.Extents()...)
		if err := Copy(s.Handle, packed, src); err != nil {
			return err
		}
		src = packed
	}
	if dst.IsRowMajor() {
		return s.Handle.Stream().Download(bytesOf(&dst), src.Data)
	}
	packed, err := newPacked(&dst)
	if err != nil {
		return err
	}
	if err := download(s, packed, src); err != nil {
		return err
	}
	copyOnHost(dst, packed)
	return nil
}
