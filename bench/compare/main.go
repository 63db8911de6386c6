// Compare runs Skiff beside its peers, on the same inputs and in turns, and judges each row against its target.
//
//	scripts/install-peers
//	go run ./bench/compare
//	go run ./bench/compare -only 'spmm-sum/sparse' -json figures.json
//	go run ./bench/compare -only 'spmm-sum/sparse' -against figures.json    # Skiff alone, for tuning
//	go run ./bench/compare -from figures.json -page docs/performance.md -chart docs/ratios.svg
//	go run ./bench/compare -large            # SAGE on 62 million edges; needs Linux and 20 GB
//	SKIFF_CPU=avx2 go run ./bench/compare    # both sides limited to AVX2
//	GOMAXPROCS=1 go run ./bench/compare      # both sides on one thread
//
// A ratio is the fastest peer's median time over Skiff's. Peers get outputs and formats made beforehand.
// Results are compared first; of an output with over 1 Mi elements, an even sample is. A peer that differs
// is reported and still timed, and an input on which no peer agrees with Skiff fails.
//
// To keep a whole run to minutes, a peer that is far behind gets fewer turns, and sits out the larger graphs.
// It does run one if -only picks no smaller one. A peer that fails, crashes or hangs is reported, and the rest go on.
//
// With -against no peer runs: their times and the bandwidth limits come from the file, and Skiff's results are
// checked against a digest in it. That is for tuning; figures to publish come from a run without it.
//
// The exit status is 1 if a row misses its target, or if a peer is missing or fails.
// With -lenient a missed or unfinished row is only marked, so that 1 means a wrong result or a failure.
// With -small no time is judged, and every peer must agree.
//
// A new row needs a case in package contest, a line in targets.go, and a function for each peer in peers/.
//
// It may import any package but those of internal/testkit.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"strings"
	"syscall"
	"time"
)

type options struct {
	only               *regexp.Regexp
	device, peerDevice string
	python             string
	small, lenient     bool
	large              bool
	timeLimit          time.Duration

	against, from, json, markdown, page, chart string
}

func main() {
	// An interrupted run still prints what it has measured.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "compare:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	opts, err := parse(args, stderr)
	if err != nil {
		return err
	}
	if opts.large {
		return measureLarge(ctx, opts, stdout, stderr)
	}
	var r *report
	if opts.from != "" {
		r, err = readReport(opts.from)
	} else {
		r, err = measureAll(ctx, opts, stderr)
	}
	if err != nil {
		return err
	}
	defer r.print(stdout) // after the files, which a closed pipe must not cost
	return errors.Join(
		writeIfNamed(opts.json, r.writeJSON),
		writeIfNamed(opts.markdown, r.writeMarkdown),
		writeIfNamed(opts.page, r.updatePage),
		writeIfNamed(opts.chart, r.writeChart),
		r.failure(opts.lenient),
	)
}

func parse(args []string, stderr io.Writer) (options, error) {
	opts := options{only: regexp.MustCompile("")}
	flags := flag.NewFlagSet("compare", flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.TextVar(opts.only, "only", opts.only, "run the cases whose row/input matches this `regexp`")
	flags.StringVar(&opts.device, "device", "cpu", "cpu, or cuda for the GPU's rows and targets")
	flags.StringVar(&opts.peerDevice, "peer-device", "", "cpu keeps the peers there, to rehearse -device cuda on the emulator")
	flags.StringVar(&opts.python, "python", "", "the `interpreter` that has PyTorch (default: that of scripts/install-peers, or python3 for a GPU)")
	flags.BoolVar(&opts.small, "small", false, "check results on tiny inputs, and judge no time")
	flags.BoolVar(&opts.large, "large", false, "in place of the rows, train and run SAGE on a graph of 62 million edges, and print times and memory")
	flags.BoolVar(&opts.lenient, "lenient", false, "mark the rows that miss their targets, but do not fail for them")
	flags.DurationVar(&opts.timeLimit, "for", 0, "start no case after this `time`, and mark the rows that are left")
	flags.StringVar(&opts.against, "against", "", "time Skiff alone, and take the peers' times from a `file` that -json wrote")
	flags.StringVar(&opts.from, "from", "", "measure nothing, and take the figures from a `file` that -json wrote")
	flags.StringVar(&opts.json, "json", "", "write the figures to this `file`, after each row")
	flags.StringVar(&opts.markdown, "markdown", "", "write the whole table of rows to this `file`")
	flags.StringVar(&opts.page, "page", "", "put the short table between the two marks in this `file`")
	flags.StringVar(&opts.chart, "chart", "", "draw the ratios in this `file` (.svg, .png or .pdf)")
	if err := flags.Parse(args); err != nil {
		return opts, err
	}
	if opts.peerDevice == "" {
		opts.peerDevice = opts.device
	}
	switch {
	case flags.NArg() > 0:
		return opts, fmt.Errorf("%q is no flag; pick rows with -only", flags.Arg(0))
	case opts.device != "cpu" && !strings.HasPrefix(opts.device, "cuda"):
		return opts, fmt.Errorf("-device is %q, and must be cpu, cuda or cuda:N", opts.device)
	case opts.large && (opts.onGPU() || opts.against+opts.from+opts.json+opts.markdown+opts.page+opts.chart != ""):
		return opts, errors.New("-large prints its table, for the CPU; it takes no file and no other device")
	case opts.from != "" && opts.against != "":
		return opts, errors.New("-from measures nothing, so it cannot go with -against")
	case opts.peerDevice != opts.device && !opts.small:
		return opts, errors.New("times on two devices cannot be compared; -peer-device needs -small")
	}
	return opts, nil
}

// commandLine repeats a run, but for the files that it names.
func (o options) commandLine() string {
	words := []string{"go run ./bench/compare"}
	if o.onGPU() {
		words = append(words, "-device", o.device)
	}
	if o.small {
		words = append(words, "-small")
	}
	if only := o.only.String(); only != "" {
		words = append(words, "-only", "'"+strings.ReplaceAll(only, "'", `'\''`)+"'")
	}
	for _, name := range []string{"SKIFF_CPU", "GOMAXPROCS"} {
		if value := os.Getenv(name); value != "" {
			words[0] = name + "=" + value + " " + words[0]
		}
	}
	return strings.Join(words, " ")
}

func writeIfNamed(path string, write func(path string) error) error {
	if path == "" {
		return nil
	}
	return write(path)
}
