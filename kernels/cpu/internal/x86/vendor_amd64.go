package x86

import "encoding/binary"

// vendorStart returns the first four letters of the maker's name, which x/sys/cpu does not tell.
func vendorStart() uint32

var isAMD = vendorStart() == binary.LittleEndian.Uint32([]byte("AuthenticAMD"))
