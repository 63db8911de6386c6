package sparse

import (
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
)

// properties are made once, as a message is often built for one call.
var properties = func() (all [ir.NumRoles]*ir.Node) {
	for role := range ir.NumRoles {
		all[role] = ir.NewPlaceholder(dtype.Int64, role)
	}
	return all
}()

func property(role ir.Role) expr.Expr[int64] { return ir.As[expr.Expr[int64]](properties[role]) }

// SrcID is the source of each edge of a message.
func SrcID() expr.Expr[int64] { return property(ir.SrcID) }

// DstID is the destination of each edge of a message.
func DstID() expr.Expr[int64] { return property(ir.DstID) }

// EdgeID is the id of each edge of a message. So is expr.Index(0).
func EdgeID() expr.Expr[int64] { return property(ir.EdgeID) }

// EdgeType is the type of each edge of a message. On a graph without [EdgeTypes] it is ErrShape.
func EdgeType() expr.Expr[int64] { return property(ir.EdgeType) }

// SrcOutDegree is, for each edge of a message, the number of edges that leave its source.
func SrcOutDegree() expr.Expr[int64] { return property(ir.SrcOutDegree) }

// DstInDegree is, for each edge of a message, the number of edges that enter its destination.
func DstInDegree() expr.Expr[int64] { return property(ir.DstInDegree) }

// Src is the row of x that belongs to each edge's source: expr.Gather(x, SrcID()).
// x has exactly one row for each source. A vector stretches to any rank, as in [Dst] and [Edge].
func Src[T mdspan.Number](x mdspan.View[T]) expr.Expr[T] { return expr.Gather(x, SrcID()) }

// Dst is the row of x that belongs to each edge's destination. x may have more rows than there are
// destinations, so that a message flow graph can read them from its sources' features.
func Dst[T mdspan.Number](x mdspan.View[T]) expr.Expr[T] { return expr.Gather(x, DstID()) }

// Edge is the row of x that belongs to each edge. x has exactly one row for each edge, by edge id.
func Edge[T mdspan.Number](x mdspan.View[T]) expr.Expr[T] { return expr.Gather(x, EdgeID()) }
