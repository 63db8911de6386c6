package array

import "unsafe"

// Reusable is Memory that may be a block of the host's which goes to another array once it is freed.
//
// The arrays of such a block have a bare address, in Data.Device, so that one that is still stored after Free
// holds nothing. Only the Memory has the pointer that the collector follows.
type Reusable interface {
	// Locate turns a bare address into a pointer. It is nil if the memory is freed, or on a device.
	Locate(address uint64) unsafe.Pointer
	// Expose makes the block go to the collector when it is freed, and to no other array.
	Expose()
}

// Locate is CheckHost, and returns a pointer to the element whose indices are all 0. It is good until a is freed.
func (a *Array) Locate(role string) (unsafe.Pointer, error) {
	if m, reusable := a.Memory.(Reusable); reusable {
		if p := m.Locate(a.Data.Address()); p != nil {
			return p, nil
		}
	}
	return a.Data.Host, a.CheckHost(role)
}

// Expose is Locate for a pointer that stays harmless if another goroutine frees a.
func (a *Array) Expose(role string) (unsafe.Pointer, error) {
	if m, reusable := a.Memory.(Reusable); reusable {
		m.Expose()
	}
	return a.Locate(role)
}
