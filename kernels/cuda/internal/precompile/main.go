// Precompile compiles kernels as the CUDA back end would for a GPU of one architecture, without a GPU.
// It writes NAME.cubin beside each NAME.cu, which holds PTX if NVRTC is older than the GPU. SKIFF_CUDA_LIBS chooses the NVRTC.
//
// It may import the rest of kernels/cuda, internal/backend and internal/core.
package main

import (
	"flag"
	"fmt"
	"log"
	"math"
	"os"
	"runtime"
	"strings"
	"sync"

	"github.com/skiff/skiff/kernels/cuda/internal/nvrtc"
	"github.com/skiff/skiff/kernels/cuda/internal/program"
)

func main() {
	log.SetFlags(0)
	arch := flag.Int("arch", 80, "the compute capability, as 10·major + minor")
	flag.Parse()
	if flag.NArg() == 0 {
		log.Fatal("usage: precompile [-arch 80] NAME.cu...")
	}
	const anyDriver = math.MaxInt
	compiler, err := nvrtc.Open(*arch, anyDriver, program.Options)
	if err != nil {
		log.Fatal(err)
	}
	var all sync.WaitGroup
	turns := make(chan struct{}, runtime.GOMAXPROCS(0))
	for _, path := range flag.Args() {
		turns <- struct{}{}
		all.Go(func() {
			if err := compile(compiler, path); err != nil {
				log.Fatalf("%s: %v", path, err)
			}
			<-turns
		})
	}
	all.Wait()
	fmt.Printf("%s compiled %d kernels for sm_%d\n", compiler, flag.NArg(), *arch)
}

func compile(compiler *nvrtc.Compiler, path string) error {
	source, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	cubin, err := compiler.Compile(string(source))
	if err != nil {
		return err
	}
	return os.WriteFile(strings.TrimSuffix(path, ".cu")+".cubin", cubin, 0o644)
}
