// Package envfile reads .env files.
//
// The format is Docker Compose's, with one difference. A dollar sign is kept as it
// is unless it begins ${NAME}, because passwords and hashes hold dollar signs, and
// Compose would silently drop the part that follows one.
package envfile

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"strings"

	"github.com/compose-spec/compose-go/v2/dotenv"
	"github.com/compose-spec/compose-go/v2/template"
	"github.com/sirupsen/logrus"

	"github.com/brim/brim/internal/sys/bom"
)

// The parser would remark on each unset variable in a log of its own.
func init() { logrus.SetOutput(io.Discard) }

// Read returns the variables that a file sets. A ${NAME} in it is filled in from
// known, or else from the lines above. An error never quotes a value.
func Read(path string, known map[string]string) (map[string]string, error) {
	text, err := bom.ReadFile(path)
	if err != nil {
		return nil, err
	}
	variables, err := parse(text, known)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return variables, nil
}

// plainDollar stands for a dollar sign while the parser runs. No variable can hold
// a NUL, so it is free for that.
const plainDollar = "\x00"

var (
	// tidy gives the parser the line ends that it knows, and hides the plain dollar signs.
	tidy = strings.NewReplacer("\r\n", "\n", "\r", "\n", "${", "${", `\$`, `\$`, "$", plainDollar)
	// The parser takes these comments for a part of the value: one that follows a
	// tab, and one where the value is empty.
	missedComment = regexp.MustCompile(`(?m)^([ \t]*(?:export[ \t]+)?\w+[ \t]*=(?:[ \t]*[^\s"'][^\n]*?\t|[ \t]+))#.*$`)
	// A mistake is what an error of the parser says before it quotes the file.
	mistake = regexp.MustCompile(`^line \d+: (?:unexpected character|key cannot contain a space)`)
)

func parse(text string, known map[string]string) (map[string]string, error) {
	if strings.Contains(text, plainDollar) {
		return nil, errors.New("it is not a text file; save it as UTF-8")
	}
	text = missedComment.ReplaceAllString(tidy.Replace(text), "$1")
	variables, err := dotenv.UnmarshalWithLookup(text+"\n", func(name string) (string, bool) {
		value, ok := known[name]
		return value, ok
	})
	if err != nil {
		return nil, withoutValues(err, text)
	}
	for name, value := range variables {
		if name == "" {
			return nil, errors.New("a line has a value and no name; write each as NAME=value")
		}
		variables[name] = strings.ReplaceAll(value, plainDollar, "$")
	}
	return variables, nil
}

// withoutValues rewords an error of the parser, which would put secrets in the log.
func withoutValues(err error, text string) error {
	if missing, ok := errors.AsType[*template.MissingRequiredError](err); ok {
		return fmt.Errorf("it requires %s, which is not set", missing.Variable)
	}
	// The parser names the last line, where it gave up, and quotes the one that is wrong.
	if _, value, ok := strings.Cut(err.Error(), ": unterminated quoted value "); ok {
		above := text[:max(0, strings.LastIndex(text, value))]
		return fmt.Errorf("line %d: a quoted value has no closing quote", 1+strings.Count(above, "\n"))
	}
	if what := mistake.FindString(err.Error()); what != "" {
		return fmt.Errorf("%s; write each line as NAME=value", what)
	}
	return errors.New("a value has a ${ that is not a ${NAME}; put single quotes around it to keep it as it is")
}

// Skim returns what it can make of a file that is meant for another parser, which
// may allow lines that this one does not.
func Skim(path string) map[string]string {
	if variables, err := Read(path, nil); err == nil {
		return variables
	}
	variables := map[string]string{}
	text, _ := bom.ReadFile(path) // A file that cannot be read sets nothing.
	for line := range strings.Lines(text) {
		found, _ := parse(line, nil)
		maps.Copy(variables, found)
	}
	return variables
}
