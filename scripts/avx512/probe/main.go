//go:build linux && amd64

// Probe checks that a processor, real or emulated, runs the AVX-512
// instructions that Skiff relies on most.
//
// It may import any package but those of internal/testkit.
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"unsafe"

	"golang.org/x/sys/cpu"
	"golang.org/x/sys/unix"
)

//go:noescape
func loadMasked(dst *[16]float32, src *float32, mask uint16)

//go:noescape
func gather(dst *[16]float32, src *float32, index *[16]int32)

func main() {
	if err := probe(); err != nil {
		log.Fatal(err)
	}
	fmt.Println("AVX-512 F, DQ, BW and VL are reported; masked loads and gathers work")
}

func probe() error {
	if x := cpu.X86; !x.HasAVX512F || !x.HasAVX512DQ || !x.HasAVX512BW || !x.HasAVX512VL {
		return errors.New("the processor lacks AVX-512 F, DQ, BW or VL")
	}
	src, err := beforeGuardPage(1, 2, 3)
	if err != nil {
		return err
	}

	var got [16]float32
	loadMasked(&got, src, 0b111)
	if want := [16]float32{1, 2, 3}; got != want {
		return fmt.Errorf("a masked load gave %v, want %v", got, want)
	}
	gather(&got, src, &[16]int32{2, 1, 0, 2, 1, 0, 2, 1, 0, 2, 1, 0, 2, 1, 0, 2})
	if want := [16]float32{3, 2, 1, 3, 2, 1, 3, 2, 1, 3, 2, 1, 3, 2, 1, 3}; got != want {
		return fmt.Errorf("a gather gave %v, want %v", got, want)
	}
	return nil
}

// beforeGuardPage places values so that reading past the last one faults.
func beforeGuardPage(values ...float32) (*float32, error) {
	page := os.Getpagesize()
	mem, err := unix.Mmap(-1, 0, 2*page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		return nil, err
	}
	first := (*float32)(unsafe.Pointer(&mem[page-4*len(values)]))
	copy(unsafe.Slice(first, len(values)), values)
	return first, unix.Mprotect(mem[page:], unix.PROT_NONE)
}
