package sqldb

import (
	"fmt"
	"strings"
)

// statement returns one statement that makes all the writes, so that a commit of
// any size is one round trip. It has a step for each shape:
//
//	WITH step0 AS (...), step1 AS (...) SELECT the expected rows were all there
//
// It takes each column of each shape as an array, so its text does not depend on
// the number of rows.
func (e *postgresEngine) statement(writes Writes) string {
	var key strings.Builder
	for _, w := range writes {
		fmt.Fprintf(&key, "%p", w.shape)
	}
	if text, ok := e.statements[key.String()]; ok {
		return text
	}
	steps, params := make([]string, len(writes)), 0
	// expected is the condition that the Expect steps so far found their rows. after
	// is the condition under which the next step runs.
	expected, after := "true", "true"
	for i, w := range writes {
		steps[i] = fmt.Sprintf("step%d AS (%s)", i, postgresStep(w.shape, params, after))
		// PostgreSQL runs the steps of a WITH in no set order, unless one needs another's
		// result. So each step's condition counts the rows of the step before.
		count := fmt.Sprintf("(SELECT count(*) FROM step%d)", i)
		if w.shape.verb == verbExpect {
			expected += fmt.Sprintf(" AND %s = cardinality($%d::bigint[])", count, params+1)
			after = expected
		} else {
			after = expected + " AND " + count + " >= 0"
		}
		params += len(w.shape.columns)
	}
	text := "WITH " + strings.Join(steps, ",\n") + " SELECT " + after
	e.statements[key.String()] = text
	return text
}

// postgresStep returns one shape's step. params counts the parameters that earlier
// steps have used, and the step does nothing unless the condition after holds.
func postgresStep(s *Shape, params int, after string) string {
	types := map[string]string{"": "bigint", "text": "text", "bytes": "bytea"}
	names := strings.Join(s.columns, ", ")
	// In a FROM clause, unnest would first copy each array to a table of its own.
	given := "(SELECT " + s.joinColumns(0, len(s.columns), ", ", func(i int, c string) string {
		return fmt.Sprintf("unnest($%d::%s[]) AS %s", params+i+1, types[s.types[i]], c)
	}) + ") given"
	// Each row is looked up on its own. A plain join, planned while the table was
	// small, would go on reading all of it.
	found := given + ", LATERAL (SELECT ctid FROM brim." + s.table + " WHERE " +
		s.joinColumns(0, s.keys, " AND ", func(_ int, c string) string { return c + " = given." + c }) + " LIMIT 1) found WHERE " + after
	switch s.verb {
	case verbExpect:
		return "SELECT FROM " + found
	case verbRemove:
		return "DELETE FROM brim." + s.table + " t USING " + found + " AND t.ctid = found.ctid RETURNING 1"
	case verbUpdate:
		set := s.joinColumns(s.keys, len(s.columns), ", ", func(_ int, c string) string { return c + " = given." + c })
		return "UPDATE brim." + s.table + " t SET " + set + " FROM " + found + " AND t.ctid = found.ctid RETURNING 1"
	}
	return "INSERT INTO brim." + s.table + " (" + names + ") SELECT * FROM " + given + " WHERE " + after + s.onConflict() + " RETURNING 1"
}

// columnsOf returns the statement's arguments: an array for each column of each shape.
func columnsOf(writes Writes) (arrays []any) {
	for _, w := range writes {
		for i, kind := range w.shape.types {
			switch kind {
			case "text":
				arrays = append(arrays, column[string](w, i))
			case "bytes":
				arrays = append(arrays, column[[]byte](w, i))
			default:
				arrays = append(arrays, column[int64](w, i))
			}
		}
	}
	return arrays
}

func column[T any](w rows, index int) []T {
	values := make([]T, len(w.values))
	for i, row := range w.values {
		values[i] = row[index].(T)
	}
	return values
}
