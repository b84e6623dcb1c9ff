convkit_peer_module(mock mock.c)
convkit_test(peer_search SOURCES search.c LIBRARIES convkit_peers)
add_dependencies(test_peer_search convkit_peer_mock)

convkit_test(peer_onednn SOURCES examples.c LIBRARIES convkit_peers)
target_compile_definitions(test_peer_onednn PRIVATE PEER="onednn")
convkit_test(peer_cudnn SOURCES examples.c LIBRARIES convkit_peers)
target_compile_definitions(test_peer_cudnn PRIVATE PEER="cudnn")
