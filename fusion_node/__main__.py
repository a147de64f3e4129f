from fusion_node.cli import main

main()
