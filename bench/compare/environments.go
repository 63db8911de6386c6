package main

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/skiff/skiff/bench/internal/contest"
)

// spinTime is how long a peer's idle threads stay awake: far longer than the
// gap between two calls, and short enough to wait out before the next turn.
const spinTime = 2 * time.Millisecond

func (c *comparison) peerVariables() []string {
	n := strconv.Itoa(threads())
	variables := []string{
		"OMP_NUM_THREADS=" + n, "MKL_NUM_THREADS=" + n, "OPENBLAS_NUM_THREADS=" + n,
		"THP_MEM_ALLOC_ENABLE=1", "DGLBACKEND=pytorch", "PYTHONWARNINGS=ignore",
		"TORCHINDUCTOR_CACHE_DIR=" + filepath.Join(cacheDir(), "inductor"),
		"TORCHINDUCTOR_COMPILE_THREADS=1", // no pool of compilers that starts during a turn
		// spinTime, as LLVM's OpenMP, GNU's OpenMP and OpenBLAS count it
		"KMP_BLOCKTIME=" + strconv.Itoa(int(spinTime.Milliseconds())), "GOMP_SPINCOUNT=50000", "OPENBLAS_THREAD_TIMEOUT=22",
	}
	if c.preload != "" {
		variables = append(variables, "LD_PRELOAD="+strings.TrimSpace(c.preload+" "+os.Getenv("LD_PRELOAD")))
	}
	if c.limitedToAVX2() {
		variables = append(variables,
			"ATEN_CPU_CAPABILITY=avx2", "MKL_ENABLE_INSTRUCTIONS=AVX2", "ONEDNN_MAX_CPU_ISA=AVX2",
			"FBGEMM_ENABLE_INSTRUCTIONS=AVX2", "LIBXSMM_TARGET=hsw", "OPENBLAS_CORETYPE=Haswell",
			"NPY_DISABLE_CPU_FEATURES=X86_V4 AVX512F AVX512CD AVX512_SKX AVX512_CLX AVX512_CNL AVX512_ICL AVX512_SPR")
	}
	return variables
}

func cacheDir() string {
	home, _ := os.UserHomeDir() // without one, the cache is below the working directory
	return cmp.Or(os.Getenv("SKIFF_CACHE"), filepath.Join(cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(home, ".cache")), "skiff"))
}

func peersDir() string { return cmp.Or(os.Getenv("SKIFF_PEERS"), filepath.Join(cacheDir(), "peers")) }

// unlockMKL finds the library with which MKL runs its fastest kernels on AMD's processors.
func (c *comparison) unlockMKL() {
	if c.onGPU() || !strings.Contains(c.Hardware, "AMD") {
		return
	}
	path := filepath.Join(peersDir(), "mkl-any-vendor.so")
	if _, err := os.Stat(path); err != nil {
		c.problem("MKL will be slow on this processor (see scripts/install-peers): %v", err)
	} else {
		c.preload = path
	}
}

// installed returns the interpreter of an environment that scripts/install-peers makes.
func installed(name string) string { return filepath.Join(peersDir(), name, "bin", "python") }

// environments says which interpreter runs which files of peers/, for these cases. Each library takes seconds to load.
func (o options) environments(cases []contest.Case) []*python {
	graphs := slices.ContainsFunc(cases, func(one contest.Case) bool { return one.OnGraph })
	hasRow := func(rows ...string) bool {
		return slices.ContainsFunc(cases, func(one contest.Case) bool { return slices.Contains(rows, one.Row) })
	}
	torch := &python{name: "PyTorch", interpreter: installed("torch"), modules: []string{"with_torch", "with_arrays", "with_sorting"}}
	if o.peerDevice != "cpu" {
		torch.interpreter = "python3"
	}
	torch.interpreter = cmp.Or(o.python, torch.interpreter)
	if graphs {
		torch.modules = append(torch.modules, "with_pyg", "with_training")
	}
	all := []*python{torch}
	if o.onGPU() {
		if graphs {
			torch.modules = append(torch.modules, "with_tensor_sampling")
		}
		return all
	}
	if hasRow("gemm") {
		torch.modules = append(torch.modules, "with_blas")
	}
	if graphs {
		torch.modules = append(torch.modules, "with_pyg_compiled", "with_compiled_training", "with_mkl", "with_graphblas")
		all = append(all, &python{name: "DGL", interpreter: installed("dgl"), modules: []string{"with_dgl", "with_dgl_sampling", "with_dgl_sage"}})
	}
	if graphs || hasRow("nearest") {
		all = append(all, &python{name: "pyg-lib", interpreter: installed("pyglib"), modules: []string{"with_pyg", "with_pyglib", "with_training", "with_pyg_minibatch"}})
	}
	if hasRow("top-k", "nearest") {
		all = append(all, &python{name: "faiss", interpreter: installed("faiss"), modules: []string{"with_faiss"}})
	}
	return all
}

// startPythons starts every environment, and reports the peers that are missing.
func (c *comparison) startPythons(ctx context.Context, cases []contest.Case) (stop func()) {
	c.unlockMKL()
	all := c.environments(cases)
	greetings, errs := make([]greeting, len(all)), make([]error, len(all))
	var started sync.WaitGroup
	for i, p := range all {
		started.Go(func() { greetings[i], errs[i] = p.start(ctx, c.files.dir, c.peerDevice, c.peerVariables()) })
	}
	started.Wait()
	for i, p := range all {
		if errs[i] != nil {
			c.problem("the %s environment is missing (see scripts/install-peers and -python): %v", p.name, errs[i])
			continue
		}
		c.pythons, c.Versions = append(c.pythons, p), append(c.Versions, greetings[i].Versions...)
		for _, missing := range greetings[i].Missing {
			c.problem("a peer is missing from %s: %s", p.interpreter, missing)
		}
	}
	if !c.onGPU() {
		c.Versions = append(c.Versions, "gonum", "plain Go loops")
	}
	return func() {
		for _, p := range c.pythons {
			p.stop()
		}
	}
}

// revivePythons reports the environments that have ended during a case, and starts each again without the peer that
// ended it. One that ended by itself, or will not start, is dropped. It returns whether any had ended.
func (c *comparison) revivePythons(ctx context.Context, one contest.Case) (anyEnded bool) {
	c.pythons = slices.DeleteFunc(c.pythons, func(p *python) bool {
		if p.ended == nil || ctx.Err() != nil {
			return false
		}
		anyEnded = true
		if p.running == "" {
			c.problem("%s: %v, and its peers leave the run", one, p.ended)
			return true
		}
		c.problem("%s: %s leaves this row: %v", one, p.running, p.ended)
		p.crashed[entry{one.Row, p.running}] = true
		_, err := p.start(ctx, c.files.dir, c.peerDevice, c.peerVariables())
		if err != nil {
			c.problem("the %s environment does not start again: %v", p.name, err)
		}
		return err != nil
	})
	return anyEnded
}
