package x86

import "encoding/binary"

// cpuid returns what the instruction leaves in EAX and EBX. x/sys/cpu tells neither the maker nor the family.
func cpuid(leaf uint32) (a, b uint32)

var isAMD, family = identify()

func identify() (amd bool, family int) {
	_, maker := cpuid(0) // the first four letters of its name
	version, _ := cpuid(1)
	return maker == binary.LittleEndian.Uint32([]byte("AuthenticAMD")), int(version>>8&0xf + version>>20&0xff)
}
