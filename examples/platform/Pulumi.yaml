name: platform
description: A shop of 14 services, three Jobs, a CronJob and a cache, deployed with pulumi-servicedeploy
runtime: go
