// Package envfile reads .env files without ever changing a value behind the user's back.
//
// # Dialect
//
// A file holds NAME=value entries, blank lines, and comment lines that start with #.
//
//	# A comment.
//	export PORT = 8080 # another comment
//	PASSWORD=pa$$w#rd
//	GREETING='  kept as it is: $HOME \n # '
//	ESCAPED="one\ntwo \"three\""
//	KEY="-----BEGIN KEY-----
//	...
//	-----END KEY-----"
//
// Files are UTF-8, with or without a byte-order mark, or UTF-16 with one. Lines end in LF or CRLF. A
// line break inside quotes is read as LF, however the file was saved.
//
// A name starts with an ASCII letter, a digit or _, and goes on with those, . and -. It may follow
// "export". Spaces and tabs around the name and around the value are dropped.
//
// Nothing is expanded: $NAME, ${NAME} and $(command) are plain text everywhere, and the environment of
// the machine is never read. ${NAME} gets a warning if the same file sets NAME.
//
//   - A value without quotes runs to the end of the line, backslashes and inner quotes included. A # with
//     a space on both sides starts a comment. A # with no space before it is part of the value.
//   - A value in single quotes is taken exactly as written, and may span lines. A shell's two ways to put a
//     single quote in it work too.
//   - A value in double quotes may span lines, and knows the escapes \n, \r, \t, \", \\ and \$.
//
// Only a comment may follow a closing quote.
//
// # Errors
//
// Whatever could be read in two ways is an error, and so is a line that is not an entry:
//
//   - a name that is set twice to different values
//   - without quotes: a # that may or may not start a comment, as in NAME=a #b and NAME=# b
//   - without quotes: a value that starts with =, a backtick or a typographic quote, or that starts or
//     ends with an invisible character such as a no-break space
//   - in double quotes: any other escape, and a Windows path such as "C:\new"
//   - a quote that is never closed
//   - a file with nothing in it, which is what a failed export leaves; one comment makes it valid
//   - a file of more than 4 MiB
//   - another encoding, a NUL, or a carriage return that is not part of CRLF
//
// An error gives line numbers, causes and fixes. It holds no text from the file, not even a name,
// because a stray line of a secret can look like one.
//
// # Why not an existing parser
//
// github.com/joho/godotenv and github.com/subosito/gotenv expand $NAME inside values, the second from
// the process's environment, and both quote the bad line in their errors. github.com/hashicorp/go-envparse
// has no multi-line values, and cuts an unquoted value at any #.
package envfile
