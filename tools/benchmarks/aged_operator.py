"""The operator, as the benchmark `largest` starts it."""

from nodecpu_operator.main import main

if __name__ == "__main__":
    main()
