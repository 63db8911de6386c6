package lir

import (
	"fmt"
	"strings"

	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/kernels/cpu/internal/expand"
)

var opNames = map[ir.Op]string{
	expand.AndNot: "andNot", expand.Greatest: "greatest", expand.Least: "least", expand.Unordered: "unordered",
	expand.Nearest: "nearest", expand.Trunc: "trunc", expand.MulLow32: "mulLow32", expand.ShiftLeftBy: "shiftLeftBy",
	expand.ShiftRightBy: "shiftRightBy", expand.Convert: "convert",
	Move: "move", Constant: "constant", Argument: "argument", LaneNumbers: "laneNumbers", ToVector: "toVector",
	ToGeneral: "toGeneral", Splat: "splat", Upper: "upper", Reverse: "reverse", Advance: "advance", Read: "read",
	ReadSplat: "readSplat", Gather: "gather", Write: "write", Stream: "stream", Scatter: "scatter", Prefetch: "prefetch", PrefetchNear: "prefetchNear", Fence: "fence",
	ReadLane: "readLane", WriteLane: "writeLane", Slide: "slide", SplatLast: "splatLast", Unzip: "unzip",
	ReadPart: "readPart", WritePart: "writePart", Signs: "signs", GatherListed: "gatherListed", GatherStrided: "gatherStrided",
	Raising: "raising", ReadRaised: "readRaised",
}

var condNames = [...]string{Always: "always", Less: "if less", AtLeast: "if atLeast", AtMost: "if atMost", Equal: "if equal", NotEqual: "if notEqual"}

// String prints an instruction a line, as in "v7 = add float32×8 v5 v6". Unless they are 0, Imm follows a # and Lane an @.
func (p *Program) String() string {
	var text strings.Builder
	for _, in := range p.Code {
		if in.Op == Label {
			fmt.Fprintf(&text, "L%d:\n", in.Target)
			continue
		}
		if text.WriteString("  "); in.Dst != None {
			fmt.Fprintf(&text, "v%d = ", in.Dst)
		}
		switch name, private := opNames[in.Op]; {
		case in.Op == Branch:
			fmt.Fprintf(&text, "to L%d %s", in.Target, condNames[in.Cond])
		case private:
			text.WriteString(name)
		default:
			text.WriteString(in.Op.String())
		}
		if in.Lanes > 0 {
			fmt.Fprintf(&text, " %v×%d", in.Type, in.Lanes)
		}
		for _, arg := range in.Args {
			if arg != None {
				fmt.Fprintf(&text, " v%d", arg)
			}
		}
		if in.Imm != 0 {
			fmt.Fprintf(&text, " #%d", in.Imm)
		}
		if in.Stride != 0 {
			fmt.Fprintf(&text, " by %d", in.Stride)
		}
		if in.Lane != 0 {
			fmt.Fprintf(&text, " @%d", in.Lane)
		}
		text.WriteString("\n")
	}
	return text.String()
}
