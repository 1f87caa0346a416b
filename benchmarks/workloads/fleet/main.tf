# n objects of the real AWS provider, five to a service. Behind `slow_cloud`, a plan spends its time as on a real account.

terraform {
  required_providers {
    aws = { source = "hashicorp/aws" }
  }
}

variable "n" {
  type    = number
  default = 500
}

# The everyday change: one setting of one service.
variable "first_retention" {
  type    = number
  default = 7
}

provider "aws" {
  region = "us-east-1"
}

module "service" {
  source   = "./service"
  for_each = toset([for i in range(var.n / 5) : "svc-${i}"])

  name      = each.key
  retention = each.key == "svc-0" ? var.first_retention : 7
}

output "topics" {
  value = { for name, service in module.service : name => service.topic }
}
