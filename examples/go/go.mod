module evalmesh-example

go 1.19
