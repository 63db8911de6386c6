// Locate builds the CUDA emulator if need be, and prints the directory to name in SKIFF_CUDA_LIBS.
//
// It may import any package.
package main

import (
	"fmt"
	"log"

	"github.com/skiff/skiff/internal/testkit/emulator"
)

func main() {
	dir, err := emulator.Build()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(dir)
}
