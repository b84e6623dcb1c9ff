convkit_peer_module(mock mock.c)
convkit_test(peer_search SOURCES search.c LIBRARIES convkit_peers)
add_dependencies(test_peer_search convkit_peer_mock)

convkit_test(peer_copy SOURCES copy.c LIBRARIES convkit_peers)
add_test(NAME peer_copy_cuda COMMAND test_peer_copy cuda)
set_tests_properties(peer_copy_cuda PROPERTIES SKIP_RETURN_CODE 77)

foreach(peer onednn cudnn)
  convkit_test(peer_${peer} SOURCES examples.c LIBRARIES convkit_peers)
  convkit_test(peer_${peer}_forms SOURCES forms.c LIBRARIES convkit_run)
  target_compile_definitions(test_peer_${peer} PRIVATE PEER="${peer}")
  target_compile_definitions(test_peer_${peer}_forms PRIVATE PEER="${peer}")
endforeach()

convkit_test(peer_cublas SOURCES products.c LIBRARIES convkit_peers)
