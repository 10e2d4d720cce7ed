package main

import (
	"strings"

	"github.com/spf13/cobra"
)

// completeFlag gives the shell the values of a flag that cmd has.
func completeFlag(cmd *cobra.Command, flag string, values func(*cobra.Command) []string) {
	complete := func(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
		return values(cmd), cobra.ShellCompDirectiveNoFileComp
	}
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, complete))
}

func (s *selection) completeArguments(cmd *cobra.Command, args []string, typed string) (choices []string, _ cobra.ShellCompDirective) {
	if resource, _, named := strings.Cut(typed, "/"); named {
		return s.complete(cmd, resource+"/", resource), cobra.ShellCompDirectiveNoFileComp
	}
	if len(args) > 0 && !strings.Contains(args[0], "/") {
		return s.complete(cmd, "", args[0]), cobra.ShellCompDirectiveNoFileComp
	}
	for _, resource := range s.resources {
		kind, _, _ := strings.Cut(resource, "s.")
		choices = append(choices, kind+"/")
	}
	return choices, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
}

// complete lists the names of a kind's objects, or nothing if it cannot.
func (s *selection) complete(cmd *cobra.Command, prefix, resource string) (names []string) {
	c, err := s.connect()
	if err != nil {
		return nil
	}
	found, _ := c.lookUp(cmd.Context(), query{resource: resource}, "")
	for _, each := range found {
		names = append(names, prefix+each.name)
	}
	return names
}
