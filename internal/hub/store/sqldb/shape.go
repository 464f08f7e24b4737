package sqldb

import (
	"cmp"
	"slices"
	"strings"
)

// A verb is what a shape does. A commit's writes run in this order, so that a
// row is removed before another takes its unique name.
type verb int

const (
	verbExpect verb = iota
	verbRemove
	verbUpdate
	verbUpsert
	verbInsert
)

// A Shape is one way of writing rows to a table: a verb and a list of columns.
// Each engine turns it into SQL once and remembers that by the Shape's address,
// so make each one once, in a package variable.
//
// Columns are given as "name" for an int64, "name:text" or "name:bytes".
type Shape struct {
	verb    verb
	table   string
	keys    int // how many leading columns identify a row
	columns []string
	types   []string // for each column, "", "text" or "bytes"
}

// Insert adds rows.
func Insert(table string, columns ...string) *Shape {
	return newShape(verbInsert, table, 0, columns)
}

// Update finds each row by its first column, and sets the others.
func Update(table string, columns ...string) *Shape {
	return newShape(verbUpdate, table, 1, columns)
}

// UpdateBy is Update for rows that it takes the first keys columns to find.
func UpdateBy(table string, keys int, columns ...string) *Shape {
	return newShape(verbUpdate, table, keys, columns)
}

// Upsert adds rows, or updates those that match in the first keys columns.
func Upsert(table string, keys int, columns ...string) *Shape {
	return newShape(verbUpsert, table, keys, columns)
}

// Remove deletes rows.
func Remove(table string, keys ...string) *Shape {
	return newShape(verbRemove, table, len(keys), keys)
}

// Expect writes nothing, but an optimistic commit goes ahead only if it finds
// these rows. The first key must be an int64.
func Expect(table string, keys ...string) *Shape {
	return newShape(verbExpect, table, len(keys), keys)
}

func newShape(verb verb, table string, keys int, columns []string) *Shape {
	s := &Shape{verb: verb, table: table, keys: keys}
	for _, column := range columns {
		name, kind, _ := strings.Cut(column, ":")
		s.columns = append(s.columns, name)
		s.types = append(s.types, kind)
	}
	return s
}

// Width returns how many columns the shape has.
func (s *Shape) Width() int { return len(s.columns) }

// joinColumns joins, with sep, what format gives for the columns from to end-1.
func (s *Shape) joinColumns(from, end int, sep string, format func(i int, column string) string) string {
	var parts []string
	for i := from; i < end; i++ {
		parts = append(parts, format(i, s.columns[i]))
	}
	return strings.Join(parts, sep)
}

// onConflict is the clause that makes an upsert of an insert, in both dialects.
func (s *Shape) onConflict() string {
	if s.verb != verbUpsert {
		return ""
	}
	return " ON CONFLICT (" + strings.Join(s.columns[:s.keys], ", ") + ") DO UPDATE SET " +
		s.joinColumns(s.keys, len(s.columns), ", ", func(_ int, c string) string { return c + " = excluded." + c })
}

// Writes collects the rows of one commit. The zero value is empty.
type Writes []rows

// rows holds the values of each of one shape's rows.
type rows struct {
	shape  *Shape
	values [][]any
}

// Add adds a row, with a value for each of the shape's columns, and keeps values. A commit
// may write each row only once, because PostgreSQL makes all its writes in one
// statement, and a statement cannot change a row twice.
func (w *Writes) Add(shape *Shape, values ...any) {
	if len(values) != len(shape.columns) {
		panic("wrong number of values for table " + shape.table)
	}
	values = notNull(values)
	for i := range *w {
		if same := &(*w)[i]; same.shape == shape {
			same.values = append(same.values, values)
			return
		}
	}
	*w = append(*w, rows{shape, [][]any{values}})
}

// sort puts the writes in the order of their verbs. It breaks ties too, so that
// the same shapes always make the same statement, which PostgreSQL then plans once.
func (w Writes) sort() {
	slices.SortFunc(w, func(a, b rows) int {
		return cmp.Or(cmp.Compare(a.shape.verb, b.shape.verb), cmp.Compare(a.shape.table, b.shape.table),
			slices.Compare(a.shape.columns, b.shape.columns))
	})
}

// emptyBytes is an interface value already, so that using it allocates nothing.
var emptyBytes any = []byte{}

// notNull replaces each nil []byte, which both drivers would take for NULL.
func notNull(values []any) []any {
	for i, value := range values {
		if b, ok := value.([]byte); ok && b == nil {
			values[i] = emptyBytes
		}
	}
	return values
}

// splitInserts leaves about limit bytes of each shape's inserts in first, and returns
// the rest in parts of that size. Inserts run last, so the order of writes holds.
func (w Writes) splitInserts(limit int) (first Writes, later []Writes) {
	for i, rest := range w {
		if rest.shape.verb != verbInsert {
			continue
		}
		w[i].values = rest.leading(limit)
		for rest.values = rest.values[len(w[i].values):]; len(rest.values) > 0; {
			part := rows{rest.shape, rest.leading(limit)}
			later, rest.values = append(later, Writes{part}), rest.values[len(part.values):]
		}
	}
	return w, later
}

// leading returns the rows up to the one that reaches limit bytes.
func (w rows) leading(limit int) [][]any {
	for i, row := range w.values {
		for _, value := range row {
			if data, ok := value.([]byte); ok {
				limit -= len(data)
			}
		}
		if limit <= 0 {
			return w.values[:i+1]
		}
	}
	return w.values
}
