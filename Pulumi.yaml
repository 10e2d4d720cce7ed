name: quickstart
description: A Secret, a migration Job and a web service, deployed with pulumi-servicedeploy
runtime: go
main: examples/quickstart
