package envfile

import (
	"encoding/binary"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func toUTF16(text string, order binary.AppendByteOrder) string {
	var content []byte
	for _, unit := range utf16.Encode([]rune(byteOrderMark + text)) {
		content = order.AppendUint16(content, unit)
	}
	return string(content)
}

func TestValues(t *testing.T) {
	t.Setenv("FROM_MACHINE", "leaked")
	for _, c := range []struct{ name, content, want string }{
		{"plain", "A=b", "b"},
		{"empty", "A=", ""},
		{"empty in quotes", `A=""`, ""},
		{"export", "export\t A=b", "b"},
		{"space around", " \tA = b c \t", "b c"},
		{"comments and blank lines", "# it's \"one\n\n \t\n  #two\nA=b\n\n", "b"},
		{"trailing comment", "A=b # it's #1", "b"},
		{"empty trailing comment", "A=b #", "b"},
		{"comment with two marks", "A=b ## c", "b"},
		{"comment for a value", "A= # unset", ""},
		{"comment after quotes", `A="b" #c"`, "b"},
		{"comment right after quotes", `A="b"#c`, "b"},
		{"the shell's single quote", `A='it'\''s'`, "it's"},
		{"Python's single quote", `A='it'"'"'s' # c`, "it's"},
		{"single quotes at both ends", `A=''\''b'\'`, "'b'"},
		{"single quote before a line break", "A='b'\\''\nc'", "b'\nc"},
		{"hash inside", "A=pa#ss# x", "pa#ss# x"},
		{"hash first", "A=#ff0000", "#ff0000"},
		{"hash in quotes", `A="b # c"`, "b # c"},
		{"dollars", "A=pa$$ $FROM_MACHINE ${FROM_MACHINE} $(id)", "pa$$ $FROM_MACHINE ${FROM_MACHINE} $(id)"},
		{"dollars in double quotes", `A="$FROM_MACHINE ${A}"`, "$FROM_MACHINE ${A}"},
		{"equals inside", "A=YQ==", "YQ=="},
		{"inner quotes", `A={"b":'c'}`, `{"b":'c'}`},
		{"bare backslashes", `A=C:\new\`, `C:\new\`},
		{"single quotes", `A=' C:\new "b" \'`, ` C:\new "b" \`},
		{"escapes", `A="\n\r\t\"\\\$\\"`, "\n\r\t\"\\$\\"},
		{"escaped Windows path", `A="C:\\new"`, `C:\new`},
		{"several lines", "A=\"b \n\n# c\n D=e\"\n", "b \n\n# c\n D=e"},
		{"several lines with CRLF", "A='b\r\nc'\r\n", "b\nc"},
		{"invisible in quotes", "A='\u00a0b\ufeff'", "\u00a0b\ufeff"},
		{"same entry twice", "A=b\nA='b'", "b"},
		{"CRLF", "A=b\r\n", "b"},
		{"byte-order mark", "\ufeffA=b", "b"},
		{"joined files", "\ufeff# one\n\ufeffA=b", "b"},
		{"UTF-16LE", toUTF16("A=é🔑\ufffd\r\n", binary.LittleEndian), "é🔑\ufffd"},
		{"UTF-16BE", toUTF16("A=é🔑\n", binary.BigEndian), "é🔑"},
	} {
		t.Run(c.name, func(t *testing.T) {
			file, err := Parse([]byte(c.content))
			require.NoError(t, err)
			assert.Equal(t, map[string]string{"A": c.want}, file.Values)
		})
	}
}

func TestNames(t *testing.T) {
	file, err := Parse([]byte("export=1\nexported=2\nexport export_=3\n_a.b-c9=4\n2FA=5"))
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"export": "1", "exported": "2", "export_": "3", "_a.b-c9": "4", "2FA": "5"}, file.Values)
}

func TestEmptyFile(t *testing.T) {
	for _, content := range []string{"", "\ufeff \r\n"} {
		_, err := Parse([]byte(content))
		require.ErrorIs(t, err, errEmpty)
	}
	file, err := Parse([]byte("# Nothing yet.\n"))
	require.NoError(t, err)
	assert.Equal(t, map[string]string{}, file.Values)
}

func TestBadLines(t *testing.T) {
	for _, c := range []struct {
		name, line string
		want       error
	}{
		{"name alone", "export HUNTER2", errNoEquals},
		{"YAML", "A: hunter2", errNoEquals},
		{"no name", "=hunter2", errName},
		{"space in name", "set A=hunter2", errName},
		{"dash first", "-A=hunter2", errName},
		{"hash with no space after", "A=hunter #2", errHash},
		{"hash first after a space", "A= #hunter2", errHash},
		{"hash first before a space", "A=# hunter2", errHash},
		{"doubtful hash before a comment", "A=hunter #2 # note", errHash},
		{"wrapped base64", "hunter2==", errEquals},
		{"typographic double quotes", "A=“hunter2”", errForeignQuote},
		{"typographic single quotes", "A=‘hunter2’", errForeignQuote},
		{"low quotes", "A=„hunter2“", errForeignQuote},
		{"backticks", "A=`hunter2`", errForeignQuote},
		{"no-break space", "A=hunter2\u00a0", errInvisible},
		{"zero-width space", "A=\u200bhunter2", errInvisible},
		{"unclosed", "A='hunter2\nnot an entry", errUnclosed},
		{"escaped closing quote", `A="hunter2\"`, errUnclosed},
		{"closed by the next entry", "A=\"hunter2\nB=\"c\"", errAfterQuote},
		{"quote inside quotes", "A='hunter'2'", errAfterQuote},
		{"text after the shell's single quote", `A='hunter'\'2`, errAfterQuote},
		{"unknown escape", `A="hunter\2"`, errEscape},
		{"backslash before a line break", "A=\"hunter\\\n2\"", errEscape},
		{"Windows path", `A="C:\new\table"`, errWindowsPath},
		{"Latin-1", "A=hunter\xe9", errEncoding},
		{"NUL", "A\x00=\x00", errNUL},
		{"lone CR", "A=hunter2\rB=c", errLoneCR},
	} {
		t.Run(c.name, func(t *testing.T) {
			file, err := Parse([]byte("OK='one\r\ntwo'\n" + c.line + "\nLAST=1\n"))
			require.EqualError(t, err, "line 3: "+c.want.Error())
			assert.Zero(t, file)
		})
	}
}

func TestAnEntryThatMayBeTheRestOfAValue(t *testing.T) {
	const token = "dGhpcyBpcyBhIHNlY3JldCBrZXkgdGhh"
	for _, file := range []string{
		"A=" + token + "\ndCB3cmE=", "A=aGVsbG8g\nd29ybGQ=", "A=\naGVsbG8gd29ybGQ=", "A=whsec_" + token + "\ndCB3cmE=", "A=-Xa=1 \\\nb=2",
	} {
		_, err := Parse([]byte(file))
		assert.EqualError(t, err, "line 2: "+errWrapped.Error(), "%q", file)
	}
	for _, file := range []string{
		"A=" + token + "\nAPI_KEY=", "A=" + token + "\nDEBUG=", "A=" + token + "\ndCB3cmE=''", "A='" + token + "'\ndCB3cmE=",
		"A=" + token + "YQ==\nKEY=", "A=0123456789abcdef0123456789abcdef\nKEY=", "A=prod\nKEY=", "A=1\nlogLevel=", "A=C:\\tmp\\\nB=1",
	} {
		read, err := Parse([]byte(file))
		require.NoError(t, err, "%q", file)
		assert.Len(t, read.Values, 2)
	}
}

func TestBrokenUTF16(t *testing.T) {
	start := toUTF16("A=b\nB=", binary.LittleEndian)
	for _, end := range []string{"c", "\x3d\xd8", "\x3d\xd8c\x00", "\x11\xddc\x00"} {
		_, err := Parse([]byte(start + end))
		assert.EqualError(t, err, "line 2: "+errEncoding.Error(), "%q", end)
	}
}

func TestDuplicateNamesBothLines(t *testing.T) {
	_, err := Parse([]byte("A=b\n\nexport A=c"))
	assert.EqualError(t, err, "line 3: line 1 sets the same name to another value: remove one of the two")
}

func TestEveryBadLineIsListedUpToALimit(t *testing.T) {
	var want string
	for number := 1; number <= maxProblems; number++ {
		want += fmt.Sprintf("line %d: %v\n", number, errNoEquals)
	}
	_, err := Parse([]byte(strings.Repeat("oops\n", 1000)))
	assert.EqualError(t, err, want+"more bad lines follow")
}

func TestRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), ".env")
	_, err := Read(path)
	require.ErrorIs(t, err, fs.ErrNotExist)
	require.ErrorContains(t, err, path)

	require.NoError(t, os.WriteFile(path, []byte("A=b\noops\n"), 0o600))
	_, err = Read(path)
	require.EqualError(t, err, "env file "+path+": line 2: "+errNoEquals.Error())

	require.NoError(t, os.WriteFile(path, []byte("A=b\n"), 0o600))
	file, err := Read(path)
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"A": "b"}, file.Values)
}

func TestReadingStopsAtTheLimit(t *testing.T) {
	path := filepath.Join(t.TempDir(), ".env")
	require.NoError(t, os.WriteFile(path, []byte("A=b\n#"+strings.Repeat("x", maxSize-5)), 0o600))
	_, err := Read(path)
	require.NoError(t, err)

	require.NoError(t, os.Truncate(path, 1<<40))
	_, err = Read(path)
	require.ErrorContains(t, err, "is over the limit of 4 MiB")
}

func TestAReferenceToTheFilesOwnNameIsWarnedOf(t *testing.T) {
	file, err := Parse([]byte("URL=${HOST}:${PORT}\nOTHER=${HOME} $HOST\nHOST='db\n'\nPORT=1\nA=\"${PORT:-2}\"\na.b=${a.b}"))
	require.NoError(t, err)
	assert.Equal(t, "${HOST}:${PORT}", file.Values["URL"])
	require.Len(t, file.Warnings, 3)
	for i, lines := range [][2]int{{1, 3}, {6, 5}, {7, 7}} {
		assert.Regexp(t, fmt.Sprintf(`^line %d: .* that line %d sets`, lines[0], lines[1]), file.Warnings[i])
		assert.NotRegexp(t, "HOST|PORT", file.Warnings[i])
	}

	file, err = Parse([]byte(strings.Repeat("A=${A}\n", 1000)))
	require.NoError(t, err)
	assert.Len(t, file.Warnings, maxProblems+1)
}
