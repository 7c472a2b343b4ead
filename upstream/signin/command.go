package signin

import (
	"regexp"
	"strings"
)

// LoginCommand gives what to type to sign in. The caller is empty for a sign-in that all share.
func LoginCommand(upstream, caller string, configFiles ...string) string {
	command := "mcpproxy login " + shellWord(upstream)
	if caller != "" {
		command += " --caller " + shellWord(caller)
	}
	for _, file := range configFiles {
		command += " -c " + shellWord(file)
	}
	return command
}

var plainWord = regexp.MustCompile(`^[\w@.:/-]+$`)

func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
